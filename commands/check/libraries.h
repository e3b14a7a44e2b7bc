/* The libraries that a binary needs, found as the loader would find them, with nothing run. */
#pragma once

#include "binary/elf_file.h"

struct library {
	char *name; /* As it was asked for. */
	char *path; /* NULL if it was not found. */
	char *inherited_paths; /* The DT_RPATH of those that led to it. */
};

struct libraries {
	VECTOR(struct library) list; /* In the order of loading. */
};

int libraries_find(const struct elf_file *file, const char *path, struct libraries *out,
		   struct error *err);
void libraries_release(struct libraries *libraries);

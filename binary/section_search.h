/* Searching a section for a few bytes that show what made a binary, or what it can do. */
#pragma once

#include "binary/elf_file.h"

struct byte_pattern {
	const char *bytes;
	size_t size;
};

/* For a string literal, which may hold NULs. Its last NUL is not part of the pattern. */
#define BYTE_PATTERN(literal)                \
	{                                    \
		literal, sizeof(literal) - 1 \
	}

enum presence {
	PRESENCE_UNKNOWN, /* The section is absent, or too large to be read to its end. */
	PRESENCE_ABSENT,
	PRESENCE_FOUND,
};

/* Looks for any of the patterns, in the first few MiB. */
enum presence section_search(const struct elf_file *file, const char *section_name,
			     const struct byte_pattern *patterns, size_t count);
/* Returns the pattern's first offset in the file, or 0 if it is not in the first `max_bytes`. */
uint64_t section_locate(const struct elf_file *file, const char *section_name,
			const struct byte_pattern *pattern, uint64_t max_bytes);

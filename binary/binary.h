/*
 * A program or library with its debug files and its tables of functions: what the unwinders and
 * the symbolizer both start from. Addresses are ELF virtual addresses, so one binary serves every
 * process that maps it. Not for use from several threads.
 */
#pragma once

#include "binary/debug_file.h"
#include "binary/elf_file.h"

struct binary {
	struct elf_file *file;
	struct debug_files debug;
	/* Each NULL if absent. */
	struct frame_section *eh_frame;
	struct go_table *go;
	struct frame_section *debug_frame; /* Use binary_debug_frame. */
	bool debug_frame_sought;
};

/* Takes over the files, also on failure. Returns NULL when memory runs out. */
struct binary *binary_new(struct elf_file *file, struct debug_files debug);
void binary_free(struct binary *binary);
DEFINE_SCOPED(binary, struct binary, binary_free)

/* Closes its descriptors, and keeps its tables. They cannot be used until it is reopened. */
void binary_close_files(struct binary *binary);
/*
 * Takes over newly opened files if they are the ones that it closed, untouched since. Otherwise it
 * returns false, and leaves them to the caller.
 */
bool binary_reopen_files(struct binary *binary, struct elf_file *file, struct debug_files debug);

/* Loads it on first use, because it is kept whole and .eh_frame usually makes it needless. */
struct frame_section *binary_debug_frame(struct binary *binary);

size_t binary_memory(const struct binary *binary);
unsigned binary_descriptors(const struct binary *binary);

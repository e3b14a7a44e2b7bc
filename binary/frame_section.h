/*
 * The function ranges of .eh_frame or .debug_frame, and the CFI programs that go with them.
 *
 * Only the index is kept in memory. An entry of .eh_frame is read from the file when asked for.
 */
#pragma once

#include "base/cursor.h"
#include "binary/elf_file.h"

struct frame_section;

/* An FDE with its CIE. The cursors are valid until the next call on the section. */
struct frame_entry {
	const struct elf_file *file; /* The one with the code. */
	uint64_t start;
	uint64_t size;
	uint64_t code_alignment;
	int64_t data_alignment;
	uint64_t return_column;
	uint8_t version;
	bool is_signal_frame;
	struct cursor common_program;
	struct cursor program;
};

/* Both borrow the files, and return NULL if there is no usable table. */
struct frame_section *frame_section_open_eh(const struct elf_file *file);
/* `holder` is `file` or its debug file. */
struct frame_section *frame_section_open_debug(const struct elf_file *file,
					       const struct elf_file *holder);
void frame_section_free(struct frame_section *section);

/* The remaining calls take a NULL section as an empty one. */
bool frame_section_find(struct frame_section *section, uint64_t elf_vaddr, struct frame_entry *out);
/* The last function start at or below the address, whether or not it reaches it; or 0. */
uint64_t frame_section_last_start(const struct frame_section *section, uint64_t elf_vaddr);
/* The functions in order of address. Returns false past the last. */
bool frame_section_start(struct frame_section *section, size_t index, uint64_t *out);
size_t frame_section_memory(const struct frame_section *section);

/*
 * Files, lines and inlined calls, from DWARF or from Go's table.
 *
 * A reader holds a binary's DWARF in memory: open it for a batch of addresses, and free it after.
 * Sorted addresses are the quickest.
 */
#pragma once

#include "symbolizer/source_frames.h"
#include "symbolizer/symbolizer.h"

struct source_reader;

bool binary_has_source_info(const struct binary *binary);

/*
 * Borrows the binary and its symbolizer. Without `lines` it gives only names. Fails with -EFBIG if
 * the DWARF is past the limit.
 */
int source_reader_open(struct binary *binary, struct symbolizer *symbolizer, bool lines,
		       struct source_reader **out);
void source_reader_free(struct source_reader *reader);
DEFINE_SCOPED(source_reader, struct source_reader, source_reader_free)

/*
 * The first frame's name is empty, since symbolizer_function gives it. But if several functions
 * share the code, it is that of the one whose lines and calls these are. The files are valid until
 * the next call.
 */
void source_reader_find(struct source_reader *reader, uint64_t elf_vaddr,
			struct source_frames *out);

/* Whether DWARF shows the address to be in a function that a compiler made, and not assembly. */
bool source_reader_is_compiled(struct source_reader *reader, uint64_t elf_vaddr);

/* Whether a unit's DWARF was split off, and cannot be found. It opens each in turn. */
bool source_reader_lacks_split_unit(struct source_reader *reader);

/* Decodes V8's tables that lead from a place in code to one in the source. All are untrusted. */
#pragma once

#include "base/byte_buffer.h"
#include "base/cursor.h"
#include "binary/elf_file.h"
#include "bpf/v8_layout.h"

enum {
	V8_NO_SOURCE_POSITION = -1,
	V8_OPERAND_SCALES = 3,
};

/* A function, some code or a script, as the walk has described it. It borrows the bytes. */
struct v8_tables {
	const struct v8_layout *layout;
	struct v8_description head;
	struct cursor parts[V8_PART_COUNT];
};

/* `bytes` are the record's PIECE_LINES. Returns false if they are malformed. */
bool v8_tables_init(struct v8_tables *tables, const struct v8_layout *layout, struct cursor bytes);

/* V8's SourcePosition has two fields, each one more than its value. Its lowest bit is for C++. */
static inline int32_t v8_script_offset_of(uint64_t position)
{
	return position & 1 ? V8_NO_SOURCE_POSITION : (int32_t)(position >> 1 & 0x3fffffff) - 1;
}

/* Returns -1 for a position in the code's own function. */
static inline int32_t v8_inlined_call_of(uint64_t position)
{
	return (int32_t)(position >> 31 & 0xffff) - 1;
}

/* Returns the SourcePosition of the last row at or before an offset in code or bytecode, or 0. */
uint64_t v8_find_position(const struct v8_tables *tables, int64_t wanted, bool *is_last_row);
/* Returns the offset of the first row after `wanted`, or that itself if there is none. */
int64_t v8_find_next_row(const struct v8_tables *tables, int64_t wanted);

/* For a function. Returns V8_NO_SOURCE_POSITION if it has no table. */
int32_t v8_position_of_bytecode(const struct v8_tables *function, int32_t bytecode_offset);
/* If the bytes are a script's source, this makes the V8_SCRIPT that has only where its lines begin.
 */
bool v8_digest_source(struct cursor bytes, struct byte_buffer *out);
/* For a script. Lines count from 1. Returns 0 if the position is not in it. */
uint32_t v8_line_of_position(const struct v8_tables *script, int32_t position);

/* The length of each kind of bytecode, alone and after each of the two prefixes that widen it. */
struct v8_bytecode_sizes {
	uint8_t of[V8_OPERAND_SCALES][256];
};

/* Searches the binary's constants, which takes milliseconds. Without a table, all sizes are 0. */
void v8_bytecode_sizes_read(const struct elf_file *file, const struct v8_layout *layout,
			    struct v8_bytecode_sizes *out);

/* For baseline code. Gives the offset of the bytecode that the instruction was made from. */
bool v8_bytecode_of_code(const struct v8_tables *code, const struct v8_bytecode_sizes *sizes,
			 uint32_t code_offset, int32_t *out);

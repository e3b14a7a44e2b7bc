/* Decodes V8's tables that lead from a place in code to one in the source. All are untrusted. */
#pragma once

#include "base/cursor.h"
#include "binary/elf_file.h"
#include "bpf/v8_layout.h"

enum {
	V8_MAX_CALLS = 64, /* That are inlined at one place, with the code's own function. */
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

/* For a function. Returns V8_NO_SOURCE_POSITION if it has no table. */
int32_t v8_position_of_bytecode(const struct v8_tables *function, int32_t bytecode_offset);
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

/* The calls that are running at one place in optimized code. */
struct v8_calls {
	size_t count;
	/* The table may not speak of the place, as it is in the shared paths at the code's end. */
	bool is_doubtful;
	struct v8_call {
		struct v8_reference function;
		int32_t position;
	} items[V8_MAX_CALLS]; /* The innermost comes first. */
};

/* With `is_return`, the offset is that of a return address. Returns false if the tables are broken.
 */
bool v8_calls_at(const struct v8_tables *code, uint32_t code_offset, bool is_return,
		 struct v8_calls *out);

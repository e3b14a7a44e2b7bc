#include "runtimes/v8/tables.h"

#include "binary/section_search.h"

enum {
	/* Of the function's entry, which comes before its first bytecode or instruction. */
	ENTRY_OFFSET = -1,
	FIRST_WITH_FLAG_BITS = 14, /* In a table of positions. Before, the sign was a flag. */
	FIRST_WITH_STACK_SLOTS = 13, /* In the header of the safepoints. */
	INLINED_CALL_BYTES = 16,
	MAX_CONSTANT_BYTES = 256 << 20,
};

bool v8_tables_init(struct v8_tables *tables, const struct v8_layout *layout, struct cursor bytes)
{
	const uint8_t *head = cursor_bytes(&bytes, sizeof(tables->head));
	if (!head)
		return false;

	tables->layout = layout;
	memcpy(&tables->head, head, sizeof(tables->head));
	for (size_t i = 0; i < V8_PART_COUNT; i++) {
		tables->parts[i] = cursor_take(&bytes, tables->head.part_sizes[i]);
		cursor_bytes(&bytes, -tables->head.part_sizes[i] % sizeof(uint64_t));
	}
	return !bytes.failed;
}

/* V8's SourcePosition has two fields, each one more than its value. Its lowest bit is for C++. */
static int32_t script_offset_of(uint64_t position)
{
	return position & 1 ? V8_NO_SOURCE_POSITION : (int32_t)(position >> 1 & 0x3fffffff) - 1;
}

static int32_t inlined_call_of(uint64_t position)
{
	return (int32_t)(position >> 31 & 0xffff) - 1;
}

static int64_t read_zigzag(struct cursor *cur)
{
	uint64_t number = cursor_uleb(cur);

	return (int64_t)(number >> 1 ^ -(number & 1));
}

/* Returns the SourcePosition of the last row at or before the offset, or 0. */
static uint64_t find_position(const struct v8_tables *tables, int64_t wanted, bool *is_last_row)
{
	struct cursor rows = tables->parts[V8_PART_POSITIONS];
	unsigned flag_bits = tables->layout->version < FIRST_WITH_FLAG_BITS ? 1 : 2;
	int64_t offset = ENTRY_OFFSET;
	uint64_t position = 0;

	*is_last_row = false;
	while (cursor_remaining(&rows)) {
		offset += (uint32_t)cursor_uleb(&rows) >> flag_bits;
		if (offset > wanted)
			return position;
		position += read_zigzag(&rows);
	}
	*is_last_row = true;
	return rows.failed ? 0 : position;
}

int32_t v8_position_of_bytecode(const struct v8_tables *function, int32_t bytecode_offset)
{
	bool is_last_row;

	return script_offset_of(find_position(function, bytecode_offset, &is_last_row));
}

uint32_t v8_line_of_position(const struct v8_tables *script, int32_t position)
{
	struct cursor starts = script->parts[V8_PART_POSITIONS];
	size_t count = starts.size / sizeof(uint32_t), low = 0, high = count;

	while (position >= 0 && low < high) {
		size_t middle = low + (high - low) / 2;

		cursor_seek(&starts, middle * sizeof(uint32_t));
		if (cursor_le32(&starts) <= (uint32_t)position)
			low = middle + 1;
		else
			high = middle;
	}
	return low < count ? low : 0;
}

void v8_bytecode_sizes_read(const struct elf_file *file, const struct v8_layout *layout,
			    struct v8_bytecode_sizes *out)
{
	/* Newer builds do not export kBytecodeSizes. It begins with the prefixes and DebugBreaks.
	 */
	static const struct byte_pattern first_row = BYTE_PATTERN("\1\1\1\1\1\2\3\4\5\5\6");
	static const uint8_t last_row[] = { 1, 1, 1, 1, 1, 5, 9, 13 };
	size_t count = layout->bytecode_count;
	uint64_t offset = section_locate(file, ".rodata", &first_row, MAX_CONSTANT_BYTES);

	*out = (struct v8_bytecode_sizes){ 0 };
	for (size_t scale = 0; offset && scale < V8_OPERAND_SCALES; scale++)
		elf_file_read(file, offset + scale * count, out->of[scale], count);
	if (memcmp(out->of[V8_OPERAND_SCALES - 1], last_row, sizeof(last_row)) != 0)
		*out = (struct v8_bytecode_sizes){ 0 };
}

bool v8_bytecode_of_code(const struct v8_tables *code, const struct v8_bytecode_sizes *sizes,
			 uint32_t code_offset, int32_t *out)
{
	struct cursor lengths = code->parts[V8_PART_POSITIONS];
	struct cursor bytecode = code->parts[V8_PART_BYTECODE];
	uint64_t end = (uint32_t)cursor_uleb(&lengths);

	*out = ENTRY_OFFSET;
	while (end <= code_offset && !lengths.failed && !bytecode.failed) {
		*out = (int32_t)bytecode.offset;

		/* Bytecodes 0 and 1 are the prefixes. */
		uint8_t first = cursor_u8(&bytecode);
		size_t scale = first + 1 < V8_OPERAND_SCALES ? first + 1 : 0;
		size_t size = sizes->of[scale][scale ? cursor_u8(&bytecode) : first];

		cursor_bytes(&bytecode, size ? size - 1 : UINT64_MAX);
		end += (uint32_t)cursor_uleb(&lengths);
	}
	return !lengths.failed && !bytecode.failed;
}

/*
 * To deoptimize a frame that is in a call, V8 points its return address at a trampoline at the
 * code's end. The safepoints list each one with the true return address, which this returns.
 */
static uint32_t undo_redirection(const struct v8_tables *code, uint32_t return_offset)
{
	struct cursor table = code->parts[V8_PART_SAFEPOINTS];
	bool has_stack_slots = code->layout->version >= FIRST_WITH_STACK_SLOTS;
	bool is_maglev = code->head.kind == V8_MAGLEV;

	cursor_bytes(&table, has_stack_slots ? sizeof(uint32_t) : 0);

	uint32_t count = cursor_le32(&table), shape = cursor_le32(&table);
	size_t register_bytes = shape >> 1 & 7, pc_bytes = shape >> 4 & 7,
	       index_bytes = shape >> 7 & 7;
	if (is_maglev)
		cursor_bytes(&table, (has_stack_slots ? 1 : 2) * sizeof(uint32_t));
	for (uint32_t i = 0; (shape & 1) && pc_bytes && i < count && !table.failed; i++) {
		uint32_t pc = cursor_unsigned(&table, pc_bytes);

		cursor_bytes(&table, index_bytes);
		if (cursor_unsigned(&table, pc_bytes) - 1 == return_offset)
			return pc;
		if (pc == return_offset)
			break;
		cursor_bytes(&table, register_bytes + is_maglev);
	}
	return return_offset;
}

static bool add_call(const struct v8_tables *code, uint32_t function_number, uint64_t position,
		     struct v8_calls *out)
{
	struct cursor functions = code->parts[V8_PART_FUNCTIONS];

	cursor_seek(&functions, (uint64_t)function_number * sizeof(struct v8_reference));

	uint64_t key = cursor_le64(&functions), address = cursor_le64(&functions);
	if (!address || out->count == V8_MAX_CALLS)
		return false;
	out->items[out->count++] = (struct v8_call){ { key, address }, script_offset_of(position) };
	return true;
}

bool v8_calls_at(const struct v8_tables *code, uint32_t code_offset, bool is_return,
		 struct v8_calls *out)
{
	uint32_t true_offset = is_return ? undo_redirection(code, code_offset) : code_offset;
	uint64_t position =
		find_position(code, (int64_t)true_offset - is_return, &out->is_doubtful);

	/* A trampoline's address is also where the exit before it would return to. */
	out->is_doubtful |= true_offset != code_offset;
	out->count = 0;
	while (inlined_call_of(position) >= 0) {
		struct cursor calls = code->parts[V8_PART_INLINED_CALLS];

		cursor_seek(&calls, (uint64_t)inlined_call_of(position) * INLINED_CALL_BYTES);

		/* The function is -1 where the code's own is inlined into itself. */
		uint64_t callers_position = cursor_le64(&calls);
		uint32_t function_number = cursor_le32(&calls) + 1;
		if (calls.failed || !add_call(code, function_number, position, out))
			return false;
		position = callers_position;
	}
	return add_call(code, 0, position, out);
}

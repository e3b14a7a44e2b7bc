#include "runtimes/v8/tables.h"

#include "base/scoped.h"
#include "binary/section_search.h"
#include "bpf/v8_lines.h"

enum {
	/* Of the function's entry, which comes before its first bytecode or instruction. */
	ENTRY_OFFSET = -1,
	FIRST_WITH_FLAG_BITS = 14, /* In a table of positions. Before, the sign was a flag. */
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

static int64_t read_zigzag(struct cursor *cur)
{
	uint64_t number = cursor_uleb(cur);

	return (int64_t)(number >> 1 ^ -(number & 1));
}

/* A row has the step from the last row's offset, and then that from its position. */
static uint32_t read_offset_step(const struct v8_tables *tables, struct cursor *rows)
{
	unsigned flag_bits = tables->layout->version < FIRST_WITH_FLAG_BITS ? 1 : 2;

	return (uint32_t)cursor_uleb(rows) >> flag_bits;
}

int64_t v8_find_next_row(const struct v8_tables *tables, int64_t wanted)
{
	struct cursor rows = tables->parts[V8_PART_POSITIONS];

	for (int64_t offset = ENTRY_OFFSET; cursor_remaining(&rows); read_zigzag(&rows)) {
		offset += read_offset_step(tables, &rows);
		if (offset > wanted)
			return offset;
	}
	return wanted;
}

uint64_t v8_find_position(const struct v8_tables *tables, int64_t wanted, bool *is_last_row)
{
	struct cursor rows = tables->parts[V8_PART_POSITIONS];
	int64_t offset = ENTRY_OFFSET;
	uint64_t position = 0;

	*is_last_row = false;
	while (cursor_remaining(&rows)) {
		offset += read_offset_step(tables, &rows);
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

	return v8_script_offset_of(v8_find_position(function, bytecode_offset, &is_last_row));
}

bool v8_digest_source(struct cursor bytes, struct byte_buffer *out)
{
	struct v8_tables source;
	if (!v8_tables_init(&source, NULL, bytes) ||
	    (source.head.kind != V8_NARROW_SOURCE && source.head.kind != V8_WIDE_SOURCE))
		return false;

	struct cursor text = source.parts[V8_PART_POSITIONS];
	/* Besides a line for each character: the first, the end of the text, and the padding. */
	SCOPED(heap) __u32 *starts = calloc(text.size + 3, sizeof(*starts));
	struct line_counter lines = { starts, .count = 1 };
	out->failed |= !starts;
	if (!starts)
		return true;
	while (cursor_remaining(&text))
		count_character(&lines,
				cursor_unsigned(&text, source.head.kind == V8_WIDE_SOURCE ? 2 : 1));
	starts[lines.count++] = lines.position + 1;

	struct v8_description head = { .kind = V8_SCRIPT };
	head.part_sizes[V8_PART_POSITIONS] = lines.count * sizeof(*starts);
	put_bytes(out, &head, sizeof(head));
	put_bytes(out, starts, (lines.count + 1) / 2 * sizeof(uint64_t));
	return true;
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

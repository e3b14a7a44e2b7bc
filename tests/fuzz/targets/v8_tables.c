/*
 * The description of one of V8's objects, read as each kind of table and as a leaf's instructions.
 * Before it come a byte for the version and two for an offset.
 */
#include "runtimes/v8/calls.h"
#include "runtimes/v8/leaf.h"
#include "tests/fuzz/fuzz.h"

static void check_calls(const struct v8_tables *tables, struct v8_site site)
{
	struct v8_calls calls;
	struct v8_reference own;

	if (!v8_calls_at(tables, &site, &calls))
		return;
	assert(calls.count - 1 < V8_MAX_CALLS);
	for (size_t i = 0; i < calls.count; i++)
		assert(calls.items[i].function.address &&
		       calls.items[i].position >= V8_POSITION_IS_WITHHELD);
	memcpy(&own, tables->parts[V8_PART_FUNCTIONS].data, sizeof(own));
	assert(calls.items[calls.count - 1].function.key == own.key);
}

static void check_offset(const struct v8_tables *tables, int32_t offset)
{
	static const struct v8_bytecode_sizes sizes = {
		{ { 1, 1, 2, 3, 1, 255 }, { 1, 1, 3, 5 }, { 1, 1, 5, 9 } }
	};
	int32_t bytecode_offset;

	assert(v8_position_of_bytecode(tables, offset) >= V8_NO_SOURCE_POSITION);
	assert(v8_line_of_position(tables, offset) <=
	       tables->parts[V8_PART_POSITIONS].size / sizeof(uint32_t));
	if (v8_bytecode_of_code(tables, &sizes, offset, &bytecode_offset))
		assert(bytecode_offset == -1 ||
		       (size_t)bytecode_offset < tables->parts[V8_PART_BYTECODE].size);
	/* Optimized code has no bytecode, so that part serves as its instructions. */
	struct cursor code = tables->parts[V8_PART_BYTECODE];
	for (int is_return = 0; is_return < 2; is_return++) {
		check_calls(tables, (struct v8_site){ offset, is_return, &arch_x86_64, code });
		check_calls(tables, (struct v8_site){ offset, is_return, &arch_aarch64, code });
	}
}

/* A longer prologue can only turn a call into a part of it. */
static void check_leaf(const struct arch *arch, struct cursor code)
{
	assert(v8_leaf_is_frameless(arch, code, 0) <= v8_leaf_is_frameless(arch, code, 24));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor cur = cursor_over(data, size);
	struct v8_layout layout = { .version = cursor_u8(&cur) };
	int32_t offset = cursor_le16(&cur);
	struct cursor rest = cursor_take(&cur, cursor_remaining(&cur));
	struct v8_tables tables;

	check_leaf(&arch_x86_64, rest);
	check_leaf(&arch_aarch64, rest);
	if (!v8_tables_init(&tables, &layout, rest))
		return 0;
	check_offset(&tables, offset);
	check_offset(&tables, -offset);
	check_offset(&tables, INT32_MAX - offset);
	return 0;
}

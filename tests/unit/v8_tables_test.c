/* V8's tables that lead from code to the source, as literal bytes. */
#include <stdio.h>

#include "bpf/runtime.h"
#include "runtimes/v8/calls.h"
#include "runtimes/v8/translation.h"
#include "tests/unit/support/unit.h"

/* A SourcePosition. `call` is the number of an inlined call, or -1. */
#define POSITION(script_offset, call) (((script_offset) + 1ULL) << 1 | ((call) + 1ULL) << 31)
#define LE32(value) (value), 0, 0, 0

enum {
	FUNCTION_COUNT = 3,
	NONE = V8_NO_SOURCE_POSITION,
};

struct inlined_call {
	uint64_t callers_position;
	int32_t literal;
	int32_t padding;
};

static struct v8_tables tables_of(uint16_t version, enum v8_kind kind, struct bytes positions)
{
	static const struct v8_reference functions[FUNCTION_COUNT] = { { 'f', 8 },
								       { 'g', 16 },
								       { 'h', 24 } };
	static struct v8_layout layout;
	struct v8_tables tables = { &layout, .head.kind = kind };

	layout.version = version;
	tables.parts[V8_PART_FUNCTIONS] = cursor_over(functions, sizeof(functions));
	tables.parts[V8_PART_POSITIONS] = cursor_over(positions.data, positions.size);
	return tables;
}

/* Rows: the entry is at 10; offset 0 is a statement at 25; offset 100 an expression at 20. */
#define SIGNED_ROWS BYTES(0x01, 0x2c, 0x02, 0x3c, 0xc9, 0x01, 0x13)
#define FLAGGED_ROWS BYTES(0x02, 0x2c, 0x07, 0x3c, 0x92, 0x03, 0x13)

static const struct position_case {
	const char *name;
	uint16_t version;
	struct bytes rows;
	int32_t offset;
	int32_t position;
} position_cases[] = {
	{ "the entry", 10, SIGNED_ROWS, -1, 10 },
	{ "a statement", 10, SIGNED_ROWS, 0, 25 },
	{ "just before a row", 13, SIGNED_ROWS, 99, 25 },
	{ "an expression that goes back", 13, SIGNED_ROWS, 100, 20 },
	{ "after the last row", 10, SIGNED_ROWS, INT32_MAX, 20 },
	{ "before the entry", 10, SIGNED_ROWS, -2, NONE },
	{ "flags: the entry", 14, FLAGGED_ROWS, -1, 10 },
	{ "flags: a statement", 14, FLAGGED_ROWS, 0, 25 },
	{ "flags: just before a row", 14, FLAGGED_ROWS, 99, 25 },
	{ "flags: an expression", 14, FLAGGED_ROWS, 100, 20 },
	{ "the later of two rows counts", 10, BYTES(0x02, 0x2c, 0x01, 0x04), 0, 11 },
	{ "a position in C++", 10, BYTES(0x02, 0x2e), 0, NONE },
	{ "no table", 10, { 0 }, 0, NONE },
	{ "a row that is cut off", 10, BYTES(0x02, 0x2c, 0x02, 0x80), 5, NONE },
};

static void check_position(void **state)
{
	const struct position_case *want = *state;
	struct v8_tables tables = tables_of(want->version, V8_FUNCTION, want->rows);

	assert_int_equal(v8_position_of_bytecode(&tables, want->offset), want->position);
}

/* From offset 0 the code is at 5; from 16 at 7 in call 0; from 32 at 9 in call 1; from 48 at 6. */
#define INLINED_ROWS                                                                              \
	BYTES(0x02, 0x18, 0x20, 0x88, 0x80, 0x80, 0x80, 0x10, 0x20, 0x88, 0x80, 0x80, 0x80, 0x10, \
	      0x20, 0x8b, 0x80, 0x80, 0x80, 0x20)
#define NESTED                               \
	{                                    \
		{ POSITION(1, -1), 0, 0 },   \
		{                            \
			POSITION(2, 0), 1, 0 \
		}                            \
	}

static const struct inlining_case {
	const char *name;
	struct inlined_call calls[2];
	uint32_t offset;
	bool is_return;
	const char *want; /* Each function and its position; a "?" if in doubt. NULL if broken. */
} inlining_cases[] = {
	{ "the code's own function", NESTED, 15, false, "f5" },
	{ "one call", NESTED, 16, false, "g7f1" },
	{ "a call within a call", NESTED, 32, false, "h9g2f1" },
	{ "a return address is of the call before it, and in doubt without an exit", NESTED, 32,
	  true, "g7f1?" },
	{ "the last row is in doubt", NESTED, 48, false, "f6?" },
	{ "inlined into itself", { { POSITION(1, -1), -1, 0 } }, 16, false, "f7f1" },
	{ "a call that makes itself", { { POSITION(1, 0), 0, 0 } }, 16, false, NULL },
	{ "a cycle", { { POSITION(1, 1), 0, 0 }, { POSITION(2, 0), 1, 0 } }, 32, false, NULL },
	{ "a caller beyond the table", { { POSITION(1, 2), 0, 0 } }, 16, false, NULL },
	{ "a function beyond the list", { { POSITION(1, -1), 2, 0 } }, 16, false, NULL },
	{ "a negative function", { { POSITION(1, -1), -2, 0 } }, 16, false, NULL },
};

static void check_calls(const struct v8_tables *tables, struct v8_site site, const char *want)
{
	static const char *const marks[] = {
		"", [V8_CALLS_MAY_BE_STALE] = "?", [V8_CALLS_ARE_GUESSED] = "??"
	};
	struct v8_calls calls;
	char text[64] = "";

	assert_int_equal(v8_calls_at(tables, &site, &calls), want != NULL);
	if (!want)
		return;

	FILE *stream = fmemopen(text, sizeof(text), "w");
	for (const struct v8_call *call = calls.items; call < calls.items + calls.count; call++)
		if (call->bytecode_offset == NO_POSITION)
			fprintf(stream, "%c%d", (char)call->function.key, call->position);
		else
			fprintf(stream, "%c+%d", (char)call->function.key, call->bytecode_offset);
	fputs(marks[calls.trust], stream);
	assert_int_equal(fclose(stream), 0);
	assert_string_equal(text, want);
}

static void check_inlining(void **state)
{
	const struct inlining_case *want = *state;
	struct v8_tables tables = tables_of(12, V8_TURBOFAN, (struct bytes)INLINED_ROWS);

	tables.parts[V8_PART_INLINED_CALLS] = cursor_over(want->calls, sizeof(want->calls));
	check_calls(&tables, (struct v8_site){ want->offset, .is_return = want->is_return },
		    want->want);
}

static void inlined_calls_are_limited(void **state)
{
	struct v8_tables tables = tables_of(12, V8_TURBOFAN, (struct bytes)INLINED_ROWS);
	struct inlined_call chain[V8_MAX_CALLS];
	struct v8_calls calls;

	for (int i = 0; i < V8_MAX_CALLS; i++)
		chain[i] = (struct inlined_call){ POSITION(i, i + 1 < V8_MAX_CALLS ? i + 1 : -1), 0,
						  0 };
	tables.parts[V8_PART_INLINED_CALLS] = cursor_over(chain, sizeof(chain));
	assert_false(v8_calls_at(&tables, &(struct v8_site){ .offset = 16 }, &calls));
	assert_true(v8_calls_at(&tables, &(struct v8_site){ .offset = 32 }, &calls));
	assert_int_equal(calls.count, V8_MAX_CALLS);
}

/*
 * Two calls, which return to 10 and to 40. The second has its trampoline at 100. A row is the PC,
 * one more than the exit's number, one more than the trampoline, and then what else the kind has.
 */
#define PLAIN_ROWS 10, 0, 0, 40, 1, 101
#define MAGLEV_ROWS 10, 0, 0, 7, 0xff, 40, 1, 101, 7, 0xff

static const struct safepoint_case {
	const char *name;
	uint16_t version;
	enum v8_kind kind;
	struct bytes table;
	uint32_t offset;
	const char *want;
} safepoint_cases[] = {
	{ "TurboFan", 12, V8_TURBOFAN, BYTES(LE32(2), LE32(0x91), PLAIN_ROWS), 100, "h9g2f1?" },
	{ "TurboFan with stack slots", 13, V8_TURBOFAN,
	  BYTES(LE32(6), LE32(2), LE32(0x91), PLAIN_ROWS), 100, "h9g2f1?" },
	/* These have no exits either, so the callers' positions are withheld. */
	{ "Maglev", 12, V8_MAGLEV, BYTES(LE32(2), LE32(0x93), LE32(3), LE32(4), MAGLEV_ROWS), 100,
	  "h9g-2f-2?" },
	{ "Maglev with stack slots", 14, V8_MAGLEV,
	  BYTES(LE32(6), LE32(2), LE32(0x93), LE32(3), MAGLEV_ROWS), 100, "h9g-2f-2?" },
	{ "wide fields", 10, V8_TURBOFAN,
	  BYTES(LE32(2), 0x23, 0x05, 0, 0, 10, 0, 0, 0, 0, 0, 9, 40, 0, 1, 0, 0x01, 0x02, 9), 0x200,
	  "h9g2f1?" },
	{ "an address that is not redirected", 12, V8_TURBOFAN,
	  BYTES(LE32(2), LE32(0x91), PLAIN_ROWS), 40, "h9g2f1" },
	{ "an exit that is no trampoline", 12, V8_TURBOFAN, BYTES(LE32(2), LE32(0x91), PLAIN_ROWS),
	  104, "f6?" },
	{ "no exits at all", 12, V8_TURBOFAN, BYTES(LE32(2), LE32(0x90), PLAIN_ROWS), 100, "f6?" },
	{ "bytes after the last row", 12, V8_TURBOFAN, BYTES(LE32(1), LE32(0x91), PLAIN_ROWS), 100,
	  "f6?" },
	{ "endless rows of no size", 12, V8_TURBOFAN, BYTES(0xff, 0xff, 0xff, 0xff, LE32(1)), 100,
	  "f6?" },
	{ "a row that is cut off", 12, V8_TURBOFAN, BYTES(LE32(9), LE32(0x91), 40, 1), 100, "f6?" },
};

static void check_safepoints(void **state)
{
	static const struct inlined_call calls[] = NESTED;
	const struct safepoint_case *want = *state;
	struct bytes flagged = BYTES(0x04, 0x18, 0x40, 0x88, 0x80, 0x80, 0x80, 0x10, 0x40, 0x88,
				     0x80, 0x80, 0x80, 0x10, 0x40, 0x8b, 0x80, 0x80, 0x80, 0x20);
	struct v8_tables tables =
		tables_of(want->version, want->kind,
			  want->version < 14 ? (struct bytes)INLINED_ROWS : flagged);

	tables.parts[V8_PART_INLINED_CALLS] = cursor_over(calls, sizeof(calls));
	tables.parts[V8_PART_SAFEPOINTS] = cursor_over(want->table.data, want->table.size);
	check_calls(&tables, (struct v8_site){ want->offset, .is_return = true }, want->want);
}

/*
 * Operations of V8 13 and 14. Signed operands are doubled, with the sign in the lowest bit. A
 * translation begins with the distance to its basis, and a count of JavaScript's frames.
 */
#define BEGIN(distance, frames) 14, distance, 2 * (frames), 2 * (frames)
#define FRAME(offset, literal) 1, 2 * (offset), 2 * (literal), 0, 3
#define OPTIMIZED_OUT 37
#define STACK_SLOT 40, 0x81, 0x01
#define AS_IN_BASIS(count) (45 + (count))
/* It has 18 bytes. */
#define BASIS BEGIN(0, 2), FRAME(4, 9), STACK_SLOT, OPTIMIZED_OUT, FRAME(6, 1)

static const struct translation_case {
	const char *name;
	uint16_t version;
	struct bytes operations;
	uint32_t start;
	const char *want; /* The literal and the offset of each frame. */
} translation_cases[] = {
	{ "two frames", 14, BYTES(BASIS), 0, "9+4 1+6 " },
	{ "all from the basis", 13, BYTES(BASIS, BEGIN(18, 2), AS_IN_BASIS(4)), 18, "9+4 1+6 " },
	{ "a count as an operand", 14, BYTES(BASIS, BEGIN(18, 2), 44, 4), 18, "9+4 1+6 " },
	{ "the basis keeps step", 14,
	  BYTES(BASIS, BEGIN(18, 2), FRAME(5, 9), OPTIMIZED_OUT, AS_IN_BASIS(2)), 18, "9+5 1+6 " },
	{ "longer than the basis", 14, BYTES(BASIS, BEGIN(18, 3), AS_IN_BASIS(4), FRAME(8, 0)), 18,
	  "9+4 1+6 0+8 " },
	{ "feedback, and a frame with a result", 14,
	  BYTES(15, 0, 2, 2, 43, 2, 2, 0, 8, 2, 0, 3, 0, 2), 0, "1+4 " },
	{ "the function's entry", 14, BYTES(BEGIN(0, 1), 1, 3, 0, 0, 0), 0, "0+-1 " },
	{ "frames of builtins and stubs", 14,
	  BYTES(14, 0, 10, 6, FRAME(4, 9), 2, 2, 2, 2, 5, 2, 10, 2, 2, 2, FRAME(6, 1)), 0,
	  "9+4 1+6 " },
	{ "V8 12", 12,
	  BYTES(12, 0, 4, 4, 1, 8, 18, 6, 32, 35, 2, 38, 2, 2, 0, 12, 2, 6, 0, 2, 12, 20, 4, 4,
		40 + 5),
	  20, "9+4 1+6 " },
	{ "an unknown version", 11, BYTES(BASIS), 0, "" },
	{ "a start beyond the end", 14, BYTES(BASIS), 19, "" },
	{ "a frame that is cut off", 14, BYTES(BEGIN(0, 1), 1, 8), 0, "" },
	{ "a basis before the start", 14, BYTES(BASIS, BEGIN(19, 2), AS_IN_BASIS(4)), 18, "" },
	{ "a run of no length", 14, BYTES(BASIS, BEGIN(18, 2), AS_IN_BASIS(0)), 18, "" },
	{ "an endless run", 14, BYTES(BEGIN(0, 9), 44, 0xff, 0xff, 0xff, 0xff, 0x0f), 0, "" },
	{ "more frames than room", 14,
	  BYTES(BEGIN(0, 4), FRAME(0, 0), FRAME(0, 0), FRAME(0, 0), FRAME(0, 0)), 0, "" },
};

static void check_translation(void **state)
{
	const struct translation_case *want = *state;
	struct v8_tables tables = tables_of(want->version, V8_MAGLEV, (struct bytes){ 0 });
	struct v8_translated_frame frames[3];
	char text[64] = "";

	tables.parts[V8_PART_TRANSLATIONS] =
		cursor_over(want->operations.data, want->operations.size);

	size_t count = v8_translate(&tables, want->start, frames, ARRAY_LEN(frames));
	FILE *stream = fmemopen(text, sizeof(text), "w");
	for (size_t i = 0; i < count; i++)
		fprintf(stream, "%u+%d ", frames[i].literal, frames[i].bytecode_offset);
	assert_int_equal(fclose(stream), 0);
	assert_string_equal(text, want->want);
}

/* Maglev's code has no positions here. Its one exit is at 100, and is that of the calls at 40
 * and 44. */
static const struct exit_case {
	const char *name;
	uint32_t offset;
	const struct arch *arch; /* NULL for a return address. */
	struct bytes instructions;
	const char *want;
} exit_cases[] = {
	{ "a call", 40, NULL, { 0 }, "h+6f+4" },
	{ "a redirected call", 100, NULL, { 0 }, "h+6f+4?" },
	{ "a call without an exit", 10, NULL, { 0 }, "f+4??" },
	{ "between two calls", 42, &arch_x86_64, { 0 }, "h+6f+4??" },
	{ "a branch to the exit", 50, &arch_x86_64, BYTES(0xa8, 1, 0x74, 46), "h+6f+4??" },
	{ "another branch first", 50, &arch_x86_64, BYTES(0x75, 2, 0x74, 46), "h+6f+4??" },
	{ "a call first", 50, &arch_x86_64, BYTES(0xff, 0xd0, 0x74, 46), "f-1??" },
	{ "AArch64's branch", 64, &arch_aarch64, BYTES(0x7f, 0x0c, 0, 0xf1, 0x01, 0x01, 0, 0x54),
	  "h+6f+4??" },
	{ "AArch64's test of a bit", 92, &arch_aarch64, BYTES(0x50, 0, 0, 0x36), "h+6f+4??" },
};

static void check_exit(void **state)
{
	static const uint8_t safepoints[] = { LE32(6), LE32(3), LE32(0x93), LE32(3), MAGLEV_ROWS,
					      44,      1,	105,	    7,	     0xff };
	static const uint8_t translations[] = { 0, BASIS };
	static const uint64_t exits[] = { 6ULL << 32, 1ULL << 32, 100ULL << 32 };
	const struct exit_case *want = *state;
	struct v8_tables tables = tables_of(13, V8_MAGLEV, (struct bytes){ 0 });

	tables.parts[V8_PART_SAFEPOINTS] = cursor_over(safepoints, sizeof(safepoints));
	tables.parts[V8_PART_TRANSLATIONS] = cursor_over(translations, sizeof(translations));
	tables.parts[V8_PART_EXITS] = cursor_over(exits, sizeof(exits));
	check_calls(
		&tables,
		(struct v8_site){ want->offset, !want->arch, want->arch,
				  cursor_over(want->instructions.data, want->instructions.size) },
		want->want);
}

#define UNTAG 0x48, 0x8d, 0x78, 0xff
#define FILL 0x48, 0x89, 0x07
#define SPILL 0x48, 0x89, 0x45, 0xd0
#define A64_UNTAG 0x03, 0x04, 0x00, 0xd1
#define A64_FILL 0x61, 0x00, 0x00, 0xf9

/* The last row is the one from 48 on. Each jump back goes to 24. */
static const struct slow_path_case {
	const char *name;
	uint32_t offset;
	const struct arch *arch;
	struct bytes instructions;
	const char *want;
} slow_path_cases[] = {
	{ "a write barrier", 100, &arch_x86_64, BYTES(0x58, 0xeb, -79), "g7f1?" },
	{ "an allocation", 100, &arch_x86_64, BYTES(UNTAG, 0xeb, -82), "h9g2f1?" },
	{ "an allocation with its own row", 62, &arch_x86_64, BYTES(UNTAG, 0xeb, -44), "f6?" },
	{ "a spill after an allocation", 100, &arch_x86_64, BYTES(UNTAG, SPILL, 0xeb, -86),
	  "h9g2f1?" },
	{ "a whole allocation with its own row", 100, &arch_x86_64, BYTES(UNTAG, FILL, 0xeb, -85),
	  "f6?" },
	{ "a whole allocation without a row", 120, &arch_x86_64, BYTES(UNTAG, FILL, 0xeb, -105),
	  "g7f1?" },
	{ "the end of a loop that has no check", 40, &arch_x86_64, BYTES(0xeb, -18), "h9g2f1?" },
	{ "the end of a loop", 100, &arch_x86_64, BYTES(0x76, 9, 0xeb, -80), "f6?" },
	{ "a jump ahead", 100, &arch_x86_64, BYTES(0xeb, 2), "f6?" },
	{ "a jump out of the code", 100, &arch_x86_64, BYTES(0xeb, -128), "f6?" },
	{ "AArch64's write barrier", 100, &arch_aarch64, BYTES(-19, 0xff, 0xff, 0x17), "g7f1?" },
	{ "AArch64's allocation", 100, &arch_aarch64, BYTES(A64_UNTAG, -20, 0xff, 0xff, 0x17),
	  "h9g2f1?" },
	{ "AArch64's whole allocation", 100, &arch_aarch64,
	  BYTES(A64_UNTAG, A64_FILL, -21, 0xff, 0xff, 0x17), "f6?" },
};

static void check_slow_path(void **state)
{
	static const struct inlined_call calls[] = NESTED;
	const struct slow_path_case *want = *state;
	struct v8_tables tables = tables_of(12, V8_TURBOFAN, (struct bytes)INLINED_ROWS);
	struct cursor instructions = cursor_over(want->instructions.data, want->instructions.size);

	tables.parts[V8_PART_INLINED_CALLS] = cursor_over(calls, sizeof(calls));
	check_calls(&tables, (struct v8_site){ want->offset, true, want->arch, instructions },
		    want->want);
}

/* Bytecode 9 has one operand: alone, after Wide, and after ExtraWide. Bytecode 8 has none. */
#define BYTECODE BYTES(9, 1, 0, 9, 1, 1, 1, 9, 0, 0, 0, 0, 8, 8)
/* The prologue has 20 bytes of code, and the bytecodes have 4, 200, 6, 0 and 5. */
#define LENGTHS BYTES(20, 4, 0xc8, 0x01, 6, 0, 5)

static const struct baseline_case {
	const char *name;
	struct bytes bytecode;
	struct bytes lengths;
	uint32_t code_offset;
	int32_t want; /* INT32_MIN for failure. */
} baseline_cases[] = {
	{ "the prologue", BYTECODE, LENGTHS, 19, -1 },
	{ "the first bytecode", BYTECODE, LENGTHS, 20, 0 },
	{ "Wide", BYTECODE, LENGTHS, 24, 2 },
	{ "the end of a long stretch", BYTECODE, LENGTHS, 223, 2 },
	{ "ExtraWide", BYTECODE, LENGTHS, 224, 6 },
	{ "after a bytecode without code", BYTECODE, LENGTHS, 230, 13 },
	{ "beyond the code", BYTECODE, LENGTHS, 235, INT32_MIN },
	{ "a bytecode of unknown size", BYTES(77, 8), LENGTHS, 24, INT32_MIN },
	{ "a prefix at the end", BYTES(8, 0), LENGTHS, 24, INT32_MIN },
	{ "no table", BYTECODE, { 0 }, 0, INT32_MIN },
};

static void check_baseline(void **state)
{
	static const struct v8_bytecode_sizes sizes = {
		{ { [8] = 1, [9] = 2 }, { [9] = 3 }, { [9] = 5 } }
	};
	const struct baseline_case *want = *state;
	struct v8_tables tables = tables_of(12, V8_BASELINE, want->lengths);
	int32_t offset;

	tables.parts[V8_PART_BYTECODE] = cursor_over(want->bytecode.data, want->bytecode.size);
	assert_int_equal(v8_bytecode_of_code(&tables, &sizes, want->code_offset, &offset) ?
				 offset :
				 INT32_MIN,
			 want->want);
}

#define STARTS BYTES(LE32(0), LE32(5), LE32(6), LE32(20))

static const struct line_case {
	const char *name;
	struct bytes starts;
	int32_t position;
	uint32_t line;
} line_cases[] = {
	{ "the first character", STARTS, 0, 1 },
	{ "a line's last character", STARTS, 4, 1 },
	{ "an empty line", STARTS, 5, 2 },
	{ "the last that is covered", STARTS, 19, 3 },
	{ "beyond the table", STARTS, 20, 0 },
	{ "no position", STARTS, NONE, 0 },
	{ "no table", { 0 }, 0, 0 },
};

static void check_line(void **state)
{
	const struct line_case *want = *state;
	struct v8_tables tables = tables_of(12, V8_SCRIPT, want->starts);

	assert_int_equal(v8_line_of_position(&tables, want->position), want->line);
}

static void parts_are_padded_and_must_all_be_there(void **state)
{
	const struct {
		struct v8_description head;
		char parts[16];
	} record = { { .part_sizes = { [V8_PART_BYTECODE] = 3, [V8_PART_SAFEPOINTS] = 1 } },
		     "abc.....d......" };
	struct v8_tables tables;

	for (size_t size = 0; size < sizeof(record); size++)
		assert_false(v8_tables_init(&tables, NULL, cursor_over(&record, size)));
	assert_true(v8_tables_init(&tables, NULL, cursor_over(&record, sizeof(record))));
	assert_int_equal(tables.parts[V8_PART_BYTECODE].size, 3);
	assert_int_equal(cursor_u8(&tables.parts[V8_PART_SAFEPOINTS]), 'd');
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(inlined_calls_are_limited),
		cmocka_unit_test(parts_are_padded_and_must_all_be_there),
	};

	return RUN_TABLE(position_cases, check_position) +
	       RUN_TABLE(inlining_cases, check_inlining) +
	       RUN_TABLE(safepoint_cases, check_safepoints) +
	       RUN_TABLE(translation_cases, check_translation) + RUN_TABLE(exit_cases, check_exit) +
	       RUN_TABLE(slow_path_cases, check_slow_path) +
	       RUN_TABLE(baseline_cases, check_baseline) + RUN_TABLE(line_cases, check_line) +
	       RUN_TESTS(tests);
}

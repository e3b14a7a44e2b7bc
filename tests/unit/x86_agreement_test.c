/* The rules that cairn infers from x86 instructions, against the compiler's CFI. */
#include "binary/frame_section.h"
#include "tests/unit/support/files.h"
#include "tests/unit/support/unit.h"
#include "unwinders/table.h"
#include "unwinders/x86/reader.h"
#include "unwinders/x86/x86.h"

enum {
	STRIDE = 23, /* In instructions. */
};

static const struct library {
	const char *name;
} libraries[] = { { "/usr/lib/x86_64-linux-gnu/libc.so.6" },
		  { "/usr/lib/x86_64-linux-gnu/libstdc++.so.6" },
		  { "/usr/lib/x86_64-linux-gnu/libsqlite3.so.0" } };

struct counts {
	size_t checked, proven, disputed, guessed, wrong_guesses;
};

static void compare(struct binary *binary, struct unwind_table *table, uint64_t pc, bool is_return,
		    struct counts *counts)
{
	struct unwind_rule stated, inferred = x86_infer_rule(binary->file, pc, is_return);

	assert_true(unwind_table_rule(table, pc, is_return, &stated));
	if (stated.method != METHOD_DWARF || stated.kind > RULE_FROM_FP)
		return;
	counts->checked++;
	if (inferred.kind != stated.kind)
		return;

	bool agrees = inferred.cfa_offset == stated.cfa_offset;
	if (!(inferred.flags & RULE_PROVEN)) {
		counts->guessed++;
		counts->wrong_guesses += !agrees;
		return;
	}
	counts->proven++;
	counts->disputed += !agrees;
	if (!agrees)
		print_message("%#jx: CFI %d, inferred %d\n", (uintmax_t)pc, stated.cfa_offset,
			      inferred.cfa_offset);
}

static void check_library(void **state)
{
	SCOPED(binary) struct binary *binary = fixture_open(((const struct library *)*state)->name);
	SCOPED(unwind_table) struct unwind_table *table = unwind_table_new(binary, PREFER_DWARF);
	struct code_reader reader = { .file = binary->file };
	struct x86_instruction instruction;
	struct counts counts = { 0 };
	struct frame_entry function;
	uint64_t start;
	size_t seen = 0;

	for (size_t i = 0; frame_section_start(binary->eh_frame, i, &start); i++) {
		if (!frame_section_find(binary->eh_frame, start, &function))
			continue;
		for (uint64_t pc = start, end = start + function.size;
		     pc < end && code_reader_decode(&reader, pc, &instruction);
		     pc += instruction.length) {
			if (seen++ % STRIDE || x86_classify(binary->file, pc).role == ROLE_FILLER)
				continue;
			if (instruction.effect == X86_CALL)
				compare(binary, table, pc + instruction.length, true, &counts);
			else
				compare(binary, table, pc, false, &counts);
		}
	}
	print_message("%zu rules checked: %zu proven, %zu guessed, %zu of those wrongly\n",
		      counts.checked, counts.proven, counts.guessed, counts.wrong_guesses);
	assert_int_equal(counts.disputed, 0);
	assert_true(counts.proven > counts.checked / 10);
	assert_true(counts.wrong_guesses < counts.guessed / 50);
}

int main(void)
{
	return RUN_TABLE(libraries, check_library);
}

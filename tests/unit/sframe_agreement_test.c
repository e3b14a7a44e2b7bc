/* SFrame and CFI come from the same directives, so both must lead to the same caller. */
#include "symbolizer/symbolizer.h"
#include "tests/unit/support/files.h"
#include "tests/unit/support/rows.h"
#include "tests/unit/support/unit.h"
#include "unwinders/table.h"

enum {
	STACK_START = 1 << 20,
	STACK_WORDS = 1 << 17,
};

static const struct binary_case {
	const char *name;
	/* Functions that the assembler cannot describe: it leaves them out, or gets them wrong. */
	const char *left_out;
	const char *wrong;
} binaries[] = {
	/* That one comes ready-made from libc_nonshared.a. */
	{ "library-sframe.so", .left_out = "pthread_atfork" },
	{ "tests/fixtures/sframe/spin-v2", .wrong = "_start" },
	{ "tests/fixtures/sframe/spin-v2-pcrel", .left_out = "_start" },
	{ "tests/fixtures/sframe/spin-v3", .left_out = "signal_trampoline" },
};

/* Registers and words all differ, and point into the stack, so that any rule can be followed. */
static struct snapshot make_snapshot(void)
{
	static uint64_t words[STACK_WORDS];
	struct snapshot snapshot = { .arch = &arch_x86_64,
				     .stack = { STACK_START, sizeof(words),
						.bytes = (void *)words } };

	for (size_t i = 0; i < STACK_WORDS; i++)
		words[i] = STACK_START + 8 * (i ^ 0x5555);
	for (unsigned number = 0; number < arch_x86_64.register_count; number++)
		registers_set(&snapshot.registers, number, STACK_START + (number + 1) * 0x8000);
	return snapshot;
}

/* Gives the caller's PC, SP and FP; all zero at a root. */
static bool find_caller(struct unwind_table *table, enum unwind_method method, uint64_t elf_vaddr,
			const struct snapshot *snapshot, uint64_t out[3])
{
	const struct unwind_row *row = unwind_table_row(table, method, elf_vaddr, false);
	struct registers caller = { 0 };

	if (row && row->registers[X86_RIP].kind != VALUE_UNDEFINED)
		assert_int_equal(row_apply(row, snapshot, &snapshot->registers, &caller),
				 EVALUATED);
	out[0] = caller.values[X86_RIP];
	out[1] = caller.values[X86_RSP];
	out[2] = caller.values[X86_RBP];
	return row;
}

static bool is_named(const char *name, const char *wanted)
{
	return wanted && strcmp(name, wanted) == 0;
}

static void check_binary(void **state)
{
	const struct binary_case *want = *state;
	SCOPED(binary) struct binary *binary = fixture_open(want->name);
	SCOPED(unwind_table) struct unwind_table *table = unwind_table_new(binary, PREFER_AUTO);
	SCOPED(symbolizer) struct symbolizer *symbolizer = symbolizer_new(binary);
	const Elf64_Shdr *text = elf_file_section(binary->file, ".text");
	struct snapshot snapshot = make_snapshot();
	size_t compared = 0;

	for (uint64_t at = text->sh_addr; at < text->sh_addr + text->sh_size; at++) {
		uint64_t by_cfi[3], by_sframe[3];
		char name[NAME_SIZE] = "";
		bool has_cfi = find_caller(table, METHOD_DWARF, at, &snapshot, by_cfi);
		bool has_sframe = find_caller(table, METHOD_SFRAME, at, &snapshot, by_sframe);

		symbolizer_function(symbolizer, at, name);
		assert_int_equal(has_sframe, has_cfi && !is_named(name, want->left_out));
		if (!has_sframe)
			continue;
		if ((memcmp(by_cfi, by_sframe, sizeof(by_cfi)) != 0) != is_named(name, want->wrong))
			fail_msg("at %#jx in %s, SFrame says %s", (uintmax_t)at, name,
				 row_describe(unwind_table_row(table, METHOD_SFRAME, at, false),
					      SFRAME_REGISTERS)
					 .text);
		compared++;
	}
	print_message("%zu addresses compared\n", compared);
	assert_true(compared > text->sh_size / 2);
}

int main(void)
{
	return RUN_TABLE(binaries, check_binary);
}

/* What cairn reads from AArch64 instructions against GCC's CFI, at every fifth of them. */
#include "binary/frame_section.h"
#include "tests/unit/support/files.h"
#include "tests/unit/support/unit.h"
#include "unwinders/aarch64/aarch64.h"
#include "unwinders/cfi.h"
#include "unwinders/table.h"

#define LIBRARIES "/usr/aarch64-linux-gnu/lib/"

enum {
	STRIDE = 5 * 4
};

static const struct library {
	const char *name;
} libraries[] = { { LIBRARIES "libc.so.6" },
		  { LIBRARIES "libm.so.6" },
		  { LIBRARIES "libstdc++.so.6" } };

static bool counts_from_sp(const struct unwind_rule *rule)
{
	return rule->kind == RULE_FROM_SP || rule->kind == RULE_FROM_LINK;
}

/* A register and its slot may both hold the return address. */
static bool agree(const struct unwind_rule *left, const struct unwind_rule *right)
{
	return left->cfa_offset == right->cfa_offset &&
	       (left->kind != right->kind || left->pc_offset == right->pc_offset);
}

static void check_library(void **state)
{
	SCOPED(binary) struct binary *binary = fixture_open(((const struct library *)*state)->name);
	SCOPED(unwind_table) struct unwind_table *table = unwind_table_new(binary, PREFER_DWARF);
	const Elf64_Shdr *text = elf_file_section(binary->file, ".text");
	size_t covered = 0, compared = 0, disputes = 0;

	for (uint64_t pc = text->sh_addr; pc < text->sh_addr + text->sh_size; pc += STRIDE) {
		const struct unwind_row *row = unwind_table_row(table, METHOD_DWARF, pc, false);
		if (!row)
			continue;

		struct unwind_rule stated = row_flatten(row, &arch_aarch64), used;
		struct unwind_rule inferred = aarch64_infer_rule(binary->file, pc, false);
		assert_true(unwind_table_rule(table, pc, false, &used));
		covered++;
		if (!counts_from_sp(&stated) || !counts_from_sp(&used))
			continue;

		bool is_proven = counts_from_sp(&inferred) && (inferred.flags & RULE_PROVEN);
		compared += is_proven;
		if (!agree(&stated, &used) || (is_proven && !agree(&stated, &inferred))) {
			print_message("%#jx: CFI %d, used %d, inferred %d\n", (uintmax_t)pc,
				      stated.cfa_offset, used.cfa_offset, inferred.cfa_offset);
			disputes++;
		}
	}
	print_message("%zu rules checked, %zu of them inferred too\n", covered, compared);
	assert_int_equal(disputes, 0);
	assert_true(compared > covered / 5);
}

int main(void)
{
	return RUN_TABLE(libraries, check_library);
}

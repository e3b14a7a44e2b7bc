/* audit FILE: each instruction at which cairn overrules .eh_frame, and how many it looked at. */
#include "binary/frame_section.h"
#include "tests/unit/opinions/driver.h"
#include "unwinders/cfi.h"
#include "unwinders/x86/reader.h"
#include "unwinders/x86/x86.h"

static void check(const struct frame_entry *entry, uint64_t pc, bool is_return)
{
	struct unwind_row row;

	if (!cfi_find_row(entry, &arch_x86_64, pc - is_return, &row))
		return;

	struct unwind_rule stated = row_flatten(&row, &arch_x86_64), rule = stated;
	struct rule_site site = { .pc = pc,
				  .is_return = is_return,
				  .row = &row,
				  .is_first_row = row.start == entry->start };
	x86_audit_rule(entry->file, &site, &rule);
	if (rule.kind != stated.kind || rule.cfa_offset != stated.cfa_offset)
		printf("%#lx in %#lx: kind %d offset %d becomes kind %d offset %d\n",
		       pc - is_return, entry->start, stated.kind, stated.cfa_offset, rule.kind,
		       rule.cfa_offset);
}

/* Padding never runs, and may have any row. */
static bool is_padding(const struct elf_file *file, uint64_t pc)
{
	uint8_t code[X86_MAX_INSTRUCTION + 2] = { 0 }, *at = code;

	elf_file_read_vaddr(file, pc, code, X86_MAX_INSTRUCTION);
	while (*at == 0x66 || *at == 0x2e)
		at++;
	return at[0] == 0x90 || (at[0] == 0x0f && at[1] == 0x1f);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: audit FILE");

	SCOPED(binary) struct binary *binary = open_or_exit(argv[1]);
	const Elf64_Shdr *text = elf_file_section(binary->file, ".text");
	struct code_reader reader = { .file = binary->file };
	size_t count = 0;

	for (uint64_t pc = text->sh_addr; pc < text->sh_addr + text->sh_size;) {
		struct x86_instruction instruction;
		struct frame_entry entry;

		if (!frame_section_find(binary->eh_frame, pc, &entry) ||
		    !code_reader_decode(&reader, pc, &instruction)) {
			pc++;
			continue;
		}
		if (!is_padding(binary->file, pc))
			check(&entry, pc, false);
		pc += instruction.length;
		if (instruction.effect == X86_CALL)
			check(&entry, pc, true);
		count++;
	}
	printf("%zu instructions\n", count);
	return 0;
}

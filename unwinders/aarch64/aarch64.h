/* AArch64: what its files share. */
#pragma once

#include "unwinders/arch.h"

/* DWARF register numbers: x0 to x30, SP and the PC, which is also the kernel's order. */
enum aarch64_register {
	AARCH64_X0 = 0,
	AARCH64_FP = 29,
	AARCH64_LR = 30,
	AARCH64_SP = 31,
	AARCH64_PC = 32,
};

struct unwind_rule aarch64_infer_rule(const struct elf_file *file, uint64_t pc, bool is_return);
void aarch64_audit_rule(const struct elf_file *file, const struct rule_site *site,
			struct unwind_rule *rule);
uint64_t aarch64_entry_code_size(const struct elf_file *file);

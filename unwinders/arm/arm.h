/* 32-bit Arm: what its files share. Only ARM-mode code is decoded. */
#pragma once

#include "unwinders/arch.h"

/* DWARF register numbers, which are also those in instructions. */
enum arm_register {
	ARM_R0 = 0,
	ARM_FP = 11,
	ARM_SP = 13,
	ARM_LR = 14,
	ARM_PC = 15,
};

enum {
	ARM_WORD = 4
};

enum arm_effect {
	ARM_PLAIN, /* It does no more to the registers than `written` says. */
	ARM_ADD, /* Its one written register = source + operand. */
	ARM_PUSH, /* The registers in `list`; SP += operand. */
	ARM_POP,
	ARM_CALL,
	ARM_SYSTEM_CALL,
	ARM_JUMP, /* To its own address + operand. */
	ARM_RETURN, /* To LR. A PLT stub's jump leaves things as that does. */
	ARM_TRAP,
};

struct arm_instruction {
	enum arm_effect effect;
	bool is_conditional;
	uint8_t source;
	uint16_t written; /* A bit for each register that it may write. */
	uint16_t list;
	int64_t operand;
};

struct arm_instruction arm_decode(uint32_t code);
/* Gives a trap outside the file's code. */
struct arm_instruction arm_decode_at(const struct elf_file *file, uint64_t elf_vaddr);

struct unwind_rule arm_infer_rule(const struct elf_file *file, uint64_t pc, bool is_return);
void arm_audit_rule(const struct elf_file *file, const struct rule_site *site,
		    struct unwind_rule *rule);

/* One instruction, as far as the choice of a place for a uprobe needs to know it. */
#pragma once

#include "binary/elf_file.h"

enum {
	PROBE_REGISTERS = 32,
	PROBE_CONSTANT = PROBE_REGISTERS, /* In place of a register, this one is always zero. */
	PROBE_ARGUMENTS = 4,
};

enum probe_flow {
	PROBE_GOES_ON,
	PROBE_CALLS, /* A function, or the kernel. */
	PROBE_BRANCHES,
	PROBE_JUMPS,
	PROBE_RETURNS,
	PROBE_JUMPS_AWAY, /* Through a register or memory. */
	PROBE_IS_LOST, /* A trap, or no instruction at all. */
};

enum probe_cost {
	PROBE_IS_REFUSED, /* Or might be, by some kernel. */
	PROBE_IS_STEPPED, /* The kernel runs a copy of the instruction, and traps again. */
	PROBE_IS_EMULATED,
};

struct probe_step {
	uint8_t length;
	enum probe_flow flow;
	enum probe_cost cost;
	uint64_t destination;
	bool is_padding;
	/* For a branch on x86-64, a bit for each state of the flags that takes it; else 0. */
	uint32_t taken_flags;

	uint32_t written; /* A bit for each register. Of those, the next field may tell one. */
	struct probe_copy {
		bool is_known;
		uint8_t target;
		uint8_t base;
		int64_t offset;
	} copy;
};

/* Registers are numbered as in instructions. */
struct probe_machine {
	uint8_t sp;
	uint8_t result;
	uint8_t arguments[PROBE_ARGUMENTS];
	uint32_t kept_by_calls; /* A bit for each. */
	/* Each one's place in struct pt_regs. NULL if that is its number. */
	const uint8_t *saved_words;
	struct probe_step (*step)(const struct elf_file *file, uint64_t elf_vaddr);
};

extern const struct probe_machine probe_machine_x86_64, probe_machine_aarch64;

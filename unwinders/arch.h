/* What the unwinders need to know of an architecture. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "unwinders/rule.h"

struct elf_file;
struct registers;
struct snapshot;
struct unwind_row;

/* Where a rule came from. */
struct rule_site {
	uint64_t pc;
	bool is_return;
	const struct unwind_row *row;
	bool is_first_row; /* Of its function. */
	uint64_t function_start;
	uint64_t function_size;
};

enum instruction_role {
	ROLE_OTHER,
	ROLE_FILLER, /* What assemblers and linkers put between functions. */
	ROLE_SETS_FP, /* From SP. */
	ROLE_CALL,
	ROLE_RETURN,
};

struct instruction_kind {
	size_t length; /* Zero if the bytes are no instruction. */
	enum instruction_role role;
	uint64_t callee; /* Of a direct call; zero if it is unknown. */
};

/* How to know a signal frame without its trampoline. Offsets are from the frame's address. */
struct signal_signs {
	/* From SP, as a handler starts and during sigreturn, for each kind of frame. */
	uint16_t distances[4];
	uint8_t distance_count;
	/* A word that is the same in every frame. */
	uint16_t tag_offset;
	uint64_t tag;
	uint64_t kept_registers; /* A bit for each that neither the kernel nor a handler changes. */
	/* For a kernel that sets a handler's arguments and its PC before SP; or NULL. */
	bool (*find_in_arguments)(const struct registers *registers, uint64_t *out);
};

struct arch {
	uint16_t machine;
	uint8_t word_size; /* Of an address, and of a slot on the stack. */
	uint8_t sframe_abi;
	/* DWARF register numbers. */
	uint8_t sp;
	uint8_t fp;
	uint8_t pc;
	uint8_t result; /* Of a system call. */
	uint8_t link; /* Where a call leaves its return address; zero if that is the stack. */
	uint8_t register_count;
	uint8_t libgcc_columns; /* The registers in its struct _Unwind_Context. */
	/* A frame record may lie anywhere in its frame, so it does not give the caller's SP. */
	bool frame_record_floats;
	/* Compilers lay a frame record out in several ways, so only a rule can follow one. */
	bool frame_records_vary;
	/* A bit of the PC that selects an instruction set, and is no part of the address. */
	uint8_t mode_bit;
	/* The rule just after a call, before the callee has done anything. */
	struct unwind_rule rule_after_call;
	/* Where, in a signal frame, the kernel saves the interrupted registers: a word each. */
	uint16_t signal_registers_offset;
	/* The index of each register among those words. NULL if that is its DWARF number. */
	const uint8_t *signal_slots;

	/*
	 * Looks at the code around `pc`. Returns true with a whole rule if it is one of the few
	 * sequences that tables get wrong; otherwise sets only flags.
	 */
	bool (*recognize)(const struct elf_file *file, uint64_t pc, bool is_return,
			  struct unwind_rule *rule);
	/* Corrects a table's rule where the instructions prove it wrong. */
	void (*audit_rule)(const struct elf_file *file, const struct rule_site *site,
			   struct unwind_rule *rule);
	/* Whether a change of the CFA's offset at this address is one that must be ignored; or
	 * NULL. */
	bool (*is_false_cfa_offset)(const struct elf_file *file, uint64_t elf_vaddr,
				    uint64_t last_row_size, int32_t offset);
	/* Whether the instruction before `pc` makes a system call; or NULL. */
	bool (*follows_system_call)(const struct elf_file *file, uint64_t pc);
	/* Makes the rule for code that has no table, from its instructions. */
	struct unwind_rule (*infer_rule)(const struct elf_file *file, uint64_t pc, bool is_return);
	/*
	 * As infer_rule, but for every register. Returns false if the instructions do not tell. May
	 * be NULL.
	 */
	bool (*infer_row)(const struct elf_file *file, uint64_t pc, bool is_return,
			  struct unwind_row *out);
	/* A Go function's rule, unless it is x86-64's. With a link, its slots count from SP. */
	struct unwind_rule (*go_frame_rule)(const struct elf_file *file, uint64_t pc,
					    bool is_return, int32_t frame_size);
	/* The length of the code at the entry point, which has no caller. */
	uint64_t (*entry_code_size)(const struct elf_file *file);
	/* The caller's SP, where that may not be just above the frame record; or NULL. */
	uint64_t (*sp_above_frame)(const struct snapshot *snapshot, uint64_t fp);
	/* Finds a signal frame from the trampoline's FP. NULL unless the kernel makes a record. */
	bool (*find_signal_frame)(const struct snapshot *snapshot, uint64_t fp, uint64_t *out);
	const struct signal_signs *signal_signs; /* May be NULL. */
	/* The bits of a return address that may hold a signature. NULL if there are none. */
	uint64_t (*signature_bits)(const struct snapshot *snapshot);
	struct instruction_kind (*classify)(const struct elf_file *file, uint64_t elf_vaddr);
};

/* Cuts a value down to a word. */
static inline uint64_t arch_word(const struct arch *arch, uint64_t value)
{
	return arch->word_size == sizeof(uint32_t) ? (uint32_t)value : value;
}

extern const struct arch arch_x86_64;
extern const struct arch arch_aarch64;
extern const struct arch arch_i386;
extern const struct arch arch_arm;

/* Both return NULL if the architecture is not supported. */
const struct arch *arch_of_machine(uint16_t elf_machine);
const struct arch *arch_of_file(const struct elf_file *file);

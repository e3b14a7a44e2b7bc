/* Decodes what an A64 instruction does to control flow and to the general registers. */
#pragma once

#include "binary/elf_file.h"

enum {
	A64_LENGTH = 4,
	A64_ZERO = 32, /* The zero register. Number 31 always means SP here. */
};

enum a64_operation {
	A64_OTHER,
	A64_ADD, /* target = base + operand */
	A64_ADD_REGISTER, /* target = base + second * operand */
	A64_CONSTANT, /* target = operand */
	A64_INSERT, /* The 16 bits of target from bit `second` = operand */
	A64_LOAD, /* Of target, and of second if it is a pair, from base + operand. */
	A64_STORE,
	/* The rest change the flow. A direct one goes `operand` bytes from its own address. */
	A64_CALL,
	A64_BRANCH,
	A64_JUMP,
	A64_JUMP_REGISTER, /* To base. */
	A64_RETURN, /* To base. */
	A64_TRAP,
};

struct a64_instruction {
	enum a64_operation operation;
	uint8_t target;
	uint8_t second;
	uint8_t base;
	bool is_pair;
	int32_t writeback; /* Added to base afterwards. */
	int64_t operand;
	uint32_t written; /* A bit for each register that it changes, signatures aside. */
};

static inline bool a64_writes(const struct a64_instruction *instruction, unsigned number)
{
	return instruction->written >> number & 1;
}

static inline bool a64_changes_flow(const struct a64_instruction *instruction)
{
	return instruction->operation >= A64_CALL;
}

struct a64_instruction a64_decode(uint32_t word);

/* Set the file, and zero the rest. */
struct a64_reader {
	const struct elf_file *file;
	uint64_t elf_vaddr;
	size_t size;
	uint8_t bytes[256];
};

/* Gives zero, which is a trap, for what cannot be read. */
uint32_t a64_word_at(struct a64_reader *reader, uint64_t elf_vaddr);

static inline struct a64_instruction a64_read(struct a64_reader *reader, uint64_t elf_vaddr)
{
	return a64_decode(a64_word_at(reader, elf_vaddr));
}

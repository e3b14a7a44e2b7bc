/* Decodes an x86-64 or i386 instruction as far as its length, and its effect on SP, FP and PC. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	X86_MAX_INSTRUCTION = 15
};

enum x86_effect {
	X86_PLAIN, /* It leaves rsp and rbp alone, and goes on to the next instruction. */
	X86_CLOBBER, /* It may write rsp or rbp in a way that is not listed here. */
	X86_SET_SP, /* It writes rsp, and not by a constant or from rbp. */
	X86_LOAD_SP, /* mov from memory to rsp. */
	X86_ADJUST_SP, /* rsp += operand; also pops into other registers. */
	X86_PUSH,
	X86_PUSH_GLOBAL, /* push disp(%rip), as the first entry of a PLT does. */
	X86_PUSH_FP,
	X86_POP_FP,
	X86_FP_FROM_SP, /* mov %rsp, %rbp */
	X86_SP_FROM_FP, /* leave, mov %rbp, %rsp, or lea disp(%rbp), %rsp */
	X86_CALL,
	X86_RETURN,
	X86_JUMP,
	X86_JUMP_GLOBAL, /* jmp *disp(%rip): a tail call through the GOT. */
	X86_BRANCH,
	X86_TRAP,
};

struct x86_instruction {
	size_t length;
	enum x86_effect effect;
	bool is_direct; /* The target is the next instruction's address plus the operand. */
	int64_t operand;
};

/* `word_size` is 8 for x86-64, and 4 for i386. */
bool x86_decode(const uint8_t *code, size_t size, size_t word_size, struct x86_instruction *out);

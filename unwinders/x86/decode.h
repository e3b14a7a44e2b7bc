/* Decodes an x86-64 or i386 instruction as far as unwinding needs: its length and its effects. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	X86_MAX_INSTRUCTION = 15,
	X86_LEAVE_LENGTH = 1, /* It tells `leave` from the other ways to set SP from FP. */
};

/* As instructions number them, which on x86-64 is not as DWARF does. */
enum x86_register {
	X86_AX,
	X86_CX,
	X86_DX,
	X86_BX,
	X86_SP,
	X86_FP,
	X86_SI,
	X86_DI,
	X86_SYSCALL_FLAGS = 11, /* r11 */
	X86_REGISTER_COUNT = 16,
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

enum x86_move_kind {
	X86_NO_MOVE,
	X86_COPY, /* reg = base + offset */
	X86_LOAD, /* reg = *(base + offset) */
	X86_STORE, /* *(base + offset) = reg */
};

/* A move of a whole word. A push or a pop is one too, and moves SP afterwards. */
struct x86_move {
	uint8_t kind;
	uint8_t reg;
	uint8_t base;
	int64_t offset;
};

struct x86_instruction {
	size_t length;
	enum x86_effect effect;
	bool is_direct; /* The target is the next instruction's address plus the operand. */
	int64_t operand;
	uint16_t written; /* A bit for each register that it may write, but for a push's or pop's
			     SP. */
	struct x86_move move;
};

/* `word_size` is 8 for x86-64, and 4 for i386. */
bool x86_decode(const uint8_t *code, size_t size, size_t word_size, struct x86_instruction *out);

/*
 * V8's prologues and epilogues are short, and a branch in them can always be passed by. So the
 * first instruction ahead that makes a frame, ends one or needs one decides.
 */
#include "runtimes/v8/leaf.h"

#include "unwinders/aarch64/aarch64.h"
#include "unwinders/aarch64/decode.h"
#include "unwinders/x86/decode.h"

enum sign {
	SIGN_NONE,
	SIGN_HAS_FRAME,
	SIGN_MAKES_FRAME,
	SIGN_RETURN,
	SIGN_CALL,
	SIGN_JUMP,
};

static enum sign read_x86_64(struct cursor *code)
{
	struct x86_instruction instruction;

	if (!x86_decode(code->data + code->offset, cursor_remaining(code), sizeof(uint64_t),
			&instruction))
		return SIGN_HAS_FRAME;
	cursor_bytes(code, instruction.length);
	switch (instruction.effect) {
	case X86_PUSH_FP:
	case X86_FP_FROM_SP:
		return SIGN_MAKES_FRAME;
	case X86_RETURN:
		return SIGN_RETURN;
	case X86_CALL:
		return SIGN_CALL;
	case X86_JUMP:
	case X86_JUMP_GLOBAL:
		return SIGN_JUMP;
	case X86_POP_FP:
	case X86_SP_FROM_FP:
	case X86_TRAP:
		return SIGN_HAS_FRAME;
	default:
		return SIGN_NONE;
	}
}

static enum sign read_aarch64(struct cursor *code)
{
	struct a64_instruction instruction = a64_decode(cursor_le32(code));

	if (instruction.operation == A64_RETURN)
		return SIGN_RETURN;
	if (instruction.operation == A64_CALL)
		return SIGN_CALL;
	if (a64_writes(&instruction, arch_aarch64.fp))
		return instruction.operation == A64_LOAD ? SIGN_HAS_FRAME : SIGN_MAKES_FRAME;
	if (instruction.operation == A64_JUMP || instruction.operation == A64_JUMP_REGISTER)
		return SIGN_JUMP;
	return instruction.operation == A64_TRAP ? SIGN_HAS_FRAME : SIGN_NONE;
}

static enum sign next_sign(const struct arch *arch, struct cursor *code)
{
	enum sign sign = SIGN_NONE;

	while (sign == SIGN_NONE && cursor_remaining(code))
		sign = arch == &arch_aarch64 ? read_aarch64(code) : read_x86_64(code);
	return sign;
}

bool v8_leaf_is_frameless(const struct arch *arch, struct cursor code, size_t prologue_bytes)
{
	enum sign sign = next_sign(arch, &code);

	/* A prologue may branch over a jump, by which code that has been deoptimized is left. */
	if (sign == SIGN_JUMP)
		return next_sign(arch, &code) == SIGN_MAKES_FRAME;
	return sign == SIGN_MAKES_FRAME || sign == SIGN_RETURN ||
	       (sign == SIGN_CALL && code.offset <= prologue_bytes);
}

/* The next instruction that changes the flow. */
struct turn {
	bool is_branch;
	bool is_direct_jump;
	int64_t target; /* As an offset from the cursor's start. */
	/* On the way, a call's result lost its tag: TurboFan does so only after an allocation. */
	bool untags_result;
};

static struct turn next_turn_x86_64(struct cursor *code)
{
	bool untags = false;

	for (struct x86_instruction x86; cursor_remaining(code);) {
		if (!x86_decode(code->data + code->offset, cursor_remaining(code), sizeof(uint64_t),
				&x86))
			break;
		cursor_bytes(code, x86.length);
		untags |= x86.move.kind == X86_COPY && x86.move.base == X86_AX &&
			  x86.move.offset == -1;
		if (x86.effect >= X86_CALL)
			return (struct turn){ x86.effect == X86_BRANCH,
					      x86.effect == X86_JUMP && x86.is_direct,
					      (int64_t)code->offset + x86.operand, untags };
	}
	return (struct turn){ 0 };
}

static struct turn next_turn_aarch64(struct cursor *code)
{
	bool untags = false;

	while (cursor_remaining(code)) {
		int64_t offset = (int64_t)code->offset;
		struct a64_instruction a64 = a64_decode(cursor_le32(code));

		untags |= a64.operation == A64_ADD && a64.base == 0 && a64.operand == -1;
		if (a64_changes_flow(&a64))
			return (struct turn){ a64.operation == A64_BRANCH,
					      a64.operation == A64_JUMP, offset + a64.operand,
					      untags };
	}
	return (struct turn){ 0 };
}

static struct turn next_turn(const struct arch *arch, struct cursor *code)
{
	return arch == &arch_aarch64 ? next_turn_aarch64(code) : next_turn_x86_64(code);
}

bool v8_leaf_next_branch(const struct arch *arch, struct cursor *code, int64_t *out)
{
	struct turn turn = next_turn(arch, code);

	*out = turn.target;
	return turn.is_branch;
}

/* A loop ends in a jump back too, but a check of the stack, and so a branch, comes before that. */
bool v8_leaf_find_way_back(const struct arch *arch, struct cursor code, struct v8_way_back *out)
{
	struct turn turn = next_turn(arch, &code);

	*out = (struct v8_way_back){ turn.target, turn.untags_result };
	return turn.is_direct_jump && turn.target < 0;
}

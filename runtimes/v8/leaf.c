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

/* The next instruction that changes the flow, and what was on the way to it. */
struct turn {
	bool is_branch;
	bool is_direct_jump;
	int64_t target; /* As an offset from the cursor's start. */
	/* A call's result lost its tag: TurboFan does so only after an allocation. */
	bool untags_result;
	bool stores_outside_frame;
};

static struct turn next_turn_x86_64(struct cursor *code)
{
	struct turn turn = { 0 };

	for (struct x86_instruction x86; cursor_remaining(code);) {
		if (!x86_decode(code->data + code->offset, cursor_remaining(code), sizeof(uint64_t),
				&x86))
			break;
		cursor_bytes(code, x86.length);
		turn.untags_result |= x86.move.kind == X86_COPY && x86.move.base == X86_AX &&
				      x86.move.offset == -1;
		turn.stores_outside_frame |= x86.move.kind == X86_STORE &&
					     x86.move.base != X86_SP && x86.move.base != X86_FP;
		if (x86.effect >= X86_CALL) {
			turn.is_branch = x86.effect == X86_BRANCH;
			turn.is_direct_jump = x86.effect == X86_JUMP && x86.is_direct;
			turn.target = (int64_t)code->offset + x86.operand;
			break;
		}
	}
	return turn;
}

static struct turn next_turn_aarch64(struct cursor *code)
{
	struct turn turn = { 0 };

	while (cursor_remaining(code)) {
		int64_t offset = (int64_t)code->offset;
		struct a64_instruction a64 = a64_decode(cursor_le32(code));

		turn.untags_result |=
			a64.operation == A64_ADD && a64.base == 0 && a64.operand == -1;
		turn.stores_outside_frame |= a64.operation == A64_STORE &&
					     a64.base != arch_aarch64.sp &&
					     a64.base != arch_aarch64.fp;
		if (a64_changes_flow(&a64)) {
			turn.is_branch = a64.operation == A64_BRANCH;
			turn.is_direct_jump = a64.operation == A64_JUMP;
			turn.target = offset + a64.operand;
			break;
		}
	}
	return turn;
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

struct v8_after_call v8_leaf_read_after_call(const struct arch *arch, struct cursor code)
{
	struct turn turn = next_turn(arch, &code);

	return (struct v8_after_call){
		.straight_bytes = code.offset,
		.jump_back = turn.is_direct_jump && turn.target < 0 ? turn.target : 0,
		.has_allocated = turn.untags_result,
		.fills_object = turn.untags_result && turn.stores_outside_frame,
	};
}

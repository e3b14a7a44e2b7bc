#include "tests/oracle/truth.h"

#include <err.h>
#include <stdlib.h>
#include <sys/syscall.h>

enum {
	ROOT_BYTES = 16 /* Of __startcontext. */
};

static uint64_t key_of_call(uint64_t sp, uint64_t pc)
{
	return hash_u64(sp) ^ pc;
}

static void push(struct truth *truth, enum frame_origin origin, uint64_t sp, uint64_t pc)
{
	struct true_frame *frame = malloc(sizeof(*frame));

	if (!frame || !hash_map_put(&truth->latest_calls,
				    (struct hash_slot){ key_of_call(sp, pc), .pointer = frame }))
		errx(2, "out of memory");
	*frame = (struct true_frame){ truth->top, pc, sp, origin };
	truth->top = frame;
}

/* Called at the first instruction of the callee. */
static void push_caller(struct truth *truth, pid_t tid, enum frame_origin origin,
			const struct cpu_state *state)
{
	push(truth, origin, state->sp + cpu.call_bytes, cpu_return_address(tid, state));
}

static const struct true_frame *find_call(const struct truth *truth, uint64_t sp, uint64_t pc)
{
	const struct true_frame *frame =
		hash_map_get(&truth->latest_calls, key_of_call(sp, pc)).pointer;

	return frame && frame->sp == sp && frame->pc == pc ? frame : NULL;
}

static void follow_transfer(struct truth *truth, pid_t tid, enum step_kind kind,
			    const struct cpu_state *after)
{
	const struct true_frame *top = truth->top;
	bool changed_context = kind == cpu.context_entry && truth->loaded_sp;

	if (top && after->sp == top->sp && after->pc == top->pc) {
		truth->top = top->caller;
		if (!cpu.call_bytes && top->origin == ORIGIN_PLANTED && !top->caller)
			truth->running_root = top;
		return;
	}

	/* Where a call pushes nothing, SP does not tell a return from a tail call. */
	bool left_frame = top && (after->sp > top->sp - cpu.call_bytes ||
				  (!cpu.call_bytes && kind == INSTRUCTION_RETURN));
	if (!left_frame && !changed_context)
		return;

	/*
	 * longjmp and swapcontext return from a call that was made earlier, and is not the top one.
	 */
	const struct true_frame *call = find_call(truth, after->sp, after->pc);
	if (call) {
		truth->top = call->caller;
	} else if (changed_context) {
		truth->top = find_call(truth, after->sp, cpu_pending_return(after));
		if (!truth->top) /* A new fiber. */
			push_caller(truth, tid, ORIGIN_PLANTED, after);
	} else {
		/* An exception's landing pad. */
		while (truth->top && truth->top->sp <= after->sp)
			truth->top = truth->top->caller;
	}
}

void truth_step(struct truth *truth, pid_t tid, enum step_kind kind, const struct cpu_state *before,
		const struct cpu_state *after)
{
	if (truth->running_root && !truth->top &&
	    after->pc - truth->running_root->pc >= ROOT_BYTES) {
		truth->top = truth->running_root;
		truth->running_root = NULL;
	}
	switch (kind) {
	case INSTRUCTION_CALL: {
		uint64_t pc = cpu_return_address(tid, after);

		if (after->sp != before->sp - cpu.call_bytes || pc - before->pc > 15)
			errx(2, "the call at %#lx left no return address", before->pc);
		if (!cpu_is_false_call(tid, pc))
			push(truth, ORIGIN_CALL, before->sp, pc);
		truth->loaded_sp = false;
		break;
	}
	case INSTRUCTION_RETURN:
	case INSTRUCTION_INDIRECT_JUMP:
		follow_transfer(truth, tid, kind, after);
		truth->loaded_sp = false;
		break;
	case INSTRUCTION_LOAD_SP:
		truth->loaded_sp = true;
		break;
	case INSTRUCTION_SYSTEM_CALL:
		if (cpu_system_call(before, after).number != SYS_rt_sigreturn)
			break;
		if (!truth->top || truth->top->origin != ORIGIN_INTERRUPTED ||
		    truth->top->pc != after->pc)
			errx(2, "sigreturn went to %#lx, which was not interrupted", after->pc);
		truth->top = truth->top->caller;
		break;
	default:
		break;
	}
}

bool truth_enter_handler(struct truth *truth, pid_t tid, int signal, const struct cpu_state *before,
			 const struct cpu_state *after)
{
	uint64_t pc = after->sp == before->sp ? 0 : cpu_interrupted_pc(tid, signal, before, after);

	if (!pc)
		return false;
	/* No return leads there, so it gets an SP inside the kernel's frame. */
	push(truth, ORIGIN_INTERRUPTED, after->sp + 2 * sizeof(pc), pc);
	push_caller(truth, tid, ORIGIN_PLANTED, after);
	return true;
}

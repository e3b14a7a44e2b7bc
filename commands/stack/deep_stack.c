#include "commands/stack/deep_stack.h"

#include "base/scoped.h"

static bool trusts_frame_pointer(const struct unwound_stack *stack)
{
	for (size_t i = 0; i < DEEP_INNER_FRAMES; i++)
		if (stack->frames[i].rule.method == METHOD_FP)
			return true;
	return false;
}

size_t deep_stack_finish(const struct snapshot *snapshot, const struct code_map *code,
			 size_t *steps, struct unwound_stack *stack)
{
	SCOPED(heap) struct unwound_stack *rest = malloc(sizeof(*rest));
	const struct unwound_stack *last = stack;
	bool left_the_tables = false;
	size_t passed = 0;

	/* Each walk begins inside the last, so the final one has the outer frames. */
	for (; rest && last->stop == STOP_TOO_DEEP && last->count > DEEP_INNER_FRAMES &&
	       *steps < DEEP_MAX_STEPS;
	     last = rest) {
		struct snapshot further =
			snapshot_resumed_at(*snapshot, &last->frames[DEEP_INNER_FRAMES]);

		left_the_tables |= trusts_frame_pointer(last);
		passed += DEEP_INNER_FRAMES;
		unwind_stack(&further, code, PREFER_AUTO, rest);
		*steps += rest->count;
	}
	if (last->stop != STOP_NONE || last->count < DEEP_OUTER_FRAMES)
		return 0;

	memcpy(&stack->frames[DEEP_INNER_FRAMES], &last->frames[last->count - DEEP_OUTER_FRAMES],
	       DEEP_OUTER_FRAMES * sizeof(*last->frames));
	stack->count = UNWIND_MAX_FRAMES;
	stack->stop = STOP_NONE;
	stack->verdict = left_the_tables ? VERDICT_FRAME_POINTER : last->verdict;
	return passed + last->count - UNWIND_MAX_FRAMES;
}

/* Finds the root of a stack that is too deep for one walk: it tells who began a recursion. */
#pragma once

#include "unwinders/unwind.h"

enum {
	DEEP_OUTER_FRAMES = 256,
	DEEP_INNER_FRAMES = UNWIND_MAX_FRAMES - DEEP_OUTER_FRAMES,
	DEEP_MAX_STEPS = 1 << 24,
};

/*
 * Takes a stack that ended in STOP_TOO_DEEP. If there is a root, this puts the outermost frames
 * after the inner ones, and returns how many lie between. `steps` adds up the work of all calls.
 */
size_t deep_stack_finish(const struct snapshot *snapshot, const struct code_map *code,
			 size_t *steps, struct unwound_stack *stack);

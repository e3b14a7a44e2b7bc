/* Runs a walk with the steps of whichever runtime its recipe is for. A new runtime is added here.
 */
#pragma once

#include "bpf/python_walk.h"
#include "bpf/v8_walk.h"

enum {
	/*
	 * A walk has this many steps, squared. A step is one frame, one group, or one thread that
	 * is passed in the search.
	 */
	WALK_STEPS_PER_ROUND = 96,
};

INLINED bool walks_v8(const struct runtime_walk *walk)
{
	return walk->runtime.recipe.kind == RUNTIME_V8;
}

/* Returns whether the walk goes on. */
WALK_STEP int runtime_walk_round(struct runtime_walk *walk)
{
	for (int i = 0; i < WALK_STEPS_PER_ROUND; i++)
		if (!walk || !(walks_v8(walk) ? v8_step(walk) : python_step(walk)))
			return false;
	return true;
}

INLINED void runtime_walk_clear(struct runtime_walk *walk)
{
	const __u64 first = __builtin_offsetof(struct runtime_walk, frame_count);

	__builtin_memset(&walk->frame_count, 0,
			 __builtin_offsetof(struct runtime_walk, frame_bytes) - first);
}

/* Fills in the head, and the frames. */
INLINED void runtime_walk_run(struct runtime_walk *walk)
{
	const struct loaded_runtime *runtime = &walk->runtime;
	runtime_walk_clear(walk);
	walk->head.code_address = runtime->bias + runtime->recipe.code_vaddr;
	walk->head.copied_pc = 0;
	walk->head.recipe_id = runtime->recipe_id;
	walk->head.ending = WALK_FOUND_NO_THREAD;
	if (walks_v8(walk))
		v8_begin(walk);
	else
		python_begin(walk);
	for (int i = 0; i < WALK_STEPS_PER_ROUND; i++)
		if (!runtime_walk_round(walk))
			return;
	walk_end(walk, WALK_IS_BROKEN);
}

/*
 * This and the next are not for V8, whose steps fill in their records themselves. It makes the
 * function at the address the one that was met last, or returns false if none is there.
 */
INLINED bool runtime_walk_load_function(struct runtime_walk *walk, __u64 address)
{
	runtime_walk_clear(walk);
	return python_load_code(walk, address);
}

/* Completes the record of the function that was met last. */
INLINED bool runtime_walk_copy_function(struct runtime_walk *walk)
{
	__builtin_memset(walk->record.function.pieces, 0, sizeof(walk->record.function.pieces));
	return python_copy_piece(walk, PIECE_NAME, RUNTIME_MAX_TEXT_BYTES) &&
	       python_copy_piece(walk, PIECE_FILE, RUNTIME_MAX_TEXT_BYTES) &&
	       (!walk->head.keying.has_lines ||
		python_copy_piece(walk, PIECE_LINES, WALK_LINE_BYTES));
}

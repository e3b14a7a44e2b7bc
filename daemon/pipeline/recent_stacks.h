/*
 * Adds stacks to the profile, and remembers the last one of each of a few threads. A thread's next
 * stack usually shares most of its callers with the last, and those then need no lookups.
 */
#pragma once

#include "daemon/pipeline/frame_stage.h"

enum {
	RECENT_THREADS = 64,
	RECENT_DEPTH = 192,
};

/* A stack as the stage put it out, from the root on. */
struct recent_stack {
	size_t depth;
	struct frame_identity frames[RECENT_DEPTH];
	uint32_t stacks[RECENT_DEPTH]; /* The profile's stack that ends in each frame. */
};

/* A zeroed set is empty. Clear it when the profile's stacks are cleared. */
struct recent_stacks {
	struct recent_stack of_threads[RECENT_THREADS];
};

/* Names and adds the stage's frames. Returns the stack, or 0 if there is no room. */
uint32_t recent_stacks_add(struct recent_stacks *recent, struct frame_stage *stage, uint32_t tid);

static inline void recent_stacks_clear(struct recent_stacks *recent)
{
	for (size_t i = 0; i < RECENT_THREADS; i++)
		if (recent->of_threads[i].depth) /* An untouched page takes no memory. */
			recent->of_threads[i].depth = 0;
}

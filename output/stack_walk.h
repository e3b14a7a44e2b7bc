/*
 * The walk over a profile's stacks, from the root to the leaf, through inlined calls too.
 *
 * The walk carries a number from each frame to the next, such as a node of a tree that is being
 * built. It remembers the number at which each stack ended, so that callers which many stacks
 * share are walked once.
 */
#pragma once

#include "output/profile.h"

/*
 * Returns the number for `frame`, given the number for its caller. The frame is one of those in the
 * location on top of `stack`.
 */
typedef uint32_t stack_step(void *context, uint32_t caller, const struct profile_stack *stack,
			    uint32_t frame);

/* The numbers with which a stack's last walk began and ended. An end of 0 is not trusted. */
struct stack_memo {
	uint32_t start;
	uint32_t end;
};

/* Set the first four fields. The profile must gain no stacks while the walk is in use. */
struct stack_walk {
	const struct profile *profile;
	bool skips_kernel;
	stack_step *step;
	void *context;

	bool failed; /* Memory ran out. */
	VECTOR(struct stack_memo) memos; /* By stack. Empty this to walk another profile. */
	VECTOR(uint32_t) pending; /* Stacks, then frames, that wait for their callers. */
};

void stack_walk_release(struct stack_walk *walk);

/* Gives `start` to the outermost frame, and returns the number for the innermost. */
uint32_t stack_walk(struct stack_walk *walk, uint32_t start, uint32_t stack);

/* In a large profile, a walk begins by waiting for memory. Call this some stacks ahead. */
static inline void stack_walk_prefetch(const struct stack_walk *walk, uint32_t stack)
{
	if (stack && stack < walk->memos.count) {
		__builtin_prefetch(&walk->memos.items[stack]);
		__builtin_prefetch(profile_stack(walk->profile, stack));
	}
}

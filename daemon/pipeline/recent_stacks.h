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

struct recent_frame {
	/* A frame is known by its place in a binary, or else by its location from the stage. */
	uint64_t image_key;
	uint64_t elf_vaddr;
	uint32_t location;
	uint32_t stack; /* The profile's stack that ends in this frame. */
};

/* A zeroed set is empty. Clear it when the profile's stacks are cleared. */
struct recent_stacks {
	size_t depths[RECENT_THREADS];
	struct recent_frame frames[RECENT_THREADS][RECENT_DEPTH]; /* The root comes first. */
};

/* Names and adds the stage's frames. Returns the stack, or 0 if there is no room. */
uint32_t recent_stacks_add(struct recent_stacks *recent, struct frame_stage *stage, uint32_t tid);

static inline void recent_stacks_clear(struct recent_stacks *recent)
{
	memset(recent->depths, 0, sizeof(recent->depths));
}

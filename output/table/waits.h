/* The stacks that waited longest, with threads that never woke set apart. */
#pragma once

#include "output/call_tree.h"

struct wait_row {
	struct profile_value value;
	uint32_t node; /* The innermost frame that is shown. */
};

/* A zeroed list is empty. */
struct wait_list {
	VECTOR(struct wait_row) rows;
};

void wait_list_release(struct wait_list *list);

/* Fills an empty list with the waits of one state, the longest in all first. Returns 0 or -ENOMEM.
 */
int wait_list_fill(struct wait_list *list, const struct call_tree *tree,
		   const struct profile *profile, enum profile_state state);

/* Whether a wait's stack shows this frame. A library's inlined calls would crowd out the rest. */
bool wait_shows_frame(const struct call_tree *tree, uint32_t node);

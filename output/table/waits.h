/* The stacks that waited longest, with threads that never woke set apart, and their wakers. */
#pragma once

#include "output/call_tree.h"

struct wait_row {
	struct profile_value value;
	uint32_t node; /* The innermost frame that is shown. */
	/* Of a blocked stack: the `node` of the waker that ended most of its time, or 0. */
	uint32_t main_waker;
	uint64_t main_waker_weight;
};

/* A zeroed list is empty. */
struct wait_list {
	VECTOR(struct wait_row) rows;
};

void wait_list_release(struct wait_list *list);

/*
 * Fills empty lists with the waits of each state, and with the stacks that ended the blocked ones.
 * The longest in all comes first. Returns 0 or -ENOMEM.
 */
int wait_lists_fill(struct wait_list waits[PROFILE_STATE_COUNT], struct wait_list *wakers,
		    const struct call_tree *tree, const struct profile *profile);

/* Whether a wait's stack shows this frame. A library's inlined calls would crowd out the rest. */
bool wait_shows_frame(const struct call_tree *tree, uint32_t node);
/* What the mark of a waker calls it, such as "worker-3" or "a timer". Returns `out`. */
const char *waker_name(const struct call_tree *tree, uint32_t mark, char out[CALL_LABEL_SIZE]);

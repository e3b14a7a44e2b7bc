/* The functions that changed most between the two sides of a comparison. */
#pragma once

#include "output/call_tree.h"

struct change {
	const char *label; /* The tree's. */
	uint32_t site;
	enum function_time time; /* TIME_TOTAL for a branch, or for the total. */
	uint64_t before; /* Not scaled. */
	uint64_t after;
	double amount;
	double noise; /* A change of up to this much either way may be chance. */
};

static inline bool change_is_noise(const struct change *change)
{
	return fabs(change->amount) <= change->noise;
}

/* A zeroed list is empty. */
struct change_list {
	VECTOR(struct change) rows;
};

void change_list_release(struct change_list *list);

/*
 * Fills an empty list from the comparison's own tree: the largest change first, and those within
 * the noise last. Returns 0 or -ENOMEM.
 */
int change_list_fill(struct change_list *list, const struct call_tree *tree,
		     const struct comparison *comparison, enum function_time time);

/* These two leave the label out. A branch of a tree has its function's label, or NULL. */
struct change change_of_branch(const struct comparison *comparison, const char *label,
			       uint64_t before, uint64_t after);
struct change change_of_total(const struct comparison *comparison);

/* The heaviest branches of a tree, as rows in the order in which they are read. */
#pragma once

#include "output/call_tree.h"

/* A node of the tree to be outlined. Node 0 is the root, and a parent comes before its children. */
struct branch {
	uint32_t parent;
	uint32_t site; /* In the call tree. */
	uint64_t self;
	uint64_t total;
	uint64_t baseline_total; /* Not scaled. */
};

struct outline_row {
	/* NULL in a row that stands for `hidden` siblings which were too light. */
	const char *label;
	uint32_t hidden;
	uint32_t depth; /* The root's children have 0. */
	bool is_first; /* Among the rows of its siblings. */
	bool is_last;
	struct branch branch;
};

/* A zeroed outline is empty. */
struct outline {
	VECTOR(struct outline_row) rows;
};

void outline_release(struct outline *outline);

struct outline_bounds {
	/* The most branches to show. Zero takes those with at least a hundredth of the root. */
	uint32_t limit;
	double baseline_scale; /* In a comparison, a branch weighs as much as its heavier side. */
};

/* These fill an empty outline, whose labels are then the tree's. They return 0 or -ENOMEM. */
int outline_of_branches(struct outline *outline, const struct call_tree *tree,
			const struct branch *branches, size_t count, struct outline_bounds bounds);
/* The call tree itself, from its roots down. */
int outline_of_calls(struct outline *outline, const struct call_tree *tree,
		     struct outline_bounds bounds);

/* The heaviest processes or functions of a call tree, in order. */
#pragma once

#include "output/call_tree.h"

/* Its strings are the tree's. */
struct ranked_row {
	const char *label;
	const char *process; /* The name that goes with a root such as pid:12; otherwise NULL. */
	uint32_t site; /* In the tree. */
	uint64_t self; /* Zero for a root. */
	uint64_t total;
};

/* A zeroed ranking is empty. */
struct ranking {
	VECTOR(struct ranked_row) rows;
};

void ranking_release(struct ranking *ranking);

/* Each fills an empty ranking from a tree that has counts, and returns 0 or -ENOMEM. */

/* The processes; or the groups, if the view has them. */
int ranking_of_roots(struct ranking *ranking, const struct call_tree *tree);
/* The functions; or the binaries, files or lines, if the tree was built by those. */
int ranking_of_frames(struct ranking *ranking, const struct call_tree *tree,
		      enum table_order order);
/* A language's functions, each with the time of its native callees as its own. */
int ranking_of_language(struct ranking *ranking, const struct call_tree *tree,
			enum table_order order);

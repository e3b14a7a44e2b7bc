/* The depth-first order of an intern table that is a tree. */
#pragma once

#include "base/intern.h"
#include "base/sort.h"

/* The root is at 0. */
struct tree_place {
	uint32_t position;
	uint32_t end; /* The position after its last descendant. */
};

/*
 * Returns an array on the heap that is indexed by key, or NULL. `order` lists all keys, and
 * siblings come as it has them; if it is NULL, as they were added.
 */
struct tree_place *tree_places_by(const struct intern_table *tree, const struct ranked_id *order);

static inline struct tree_place *tree_places(const struct intern_table *tree)
{
	return tree_places_by(tree, NULL);
}

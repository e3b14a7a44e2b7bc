/* The depth-first order of an intern table that is a tree. Siblings keep their order. */
#pragma once

#include "base/intern.h"

/* The root is at 0. */
struct tree_place {
	uint32_t position;
	uint32_t end; /* The position after its last descendant. */
};

/* Returns an array on the heap that is indexed by key, or NULL. */
struct tree_place *tree_places(const struct intern_table *tree);

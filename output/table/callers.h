/* All the ways by which one function was called, merged into one tree. */
#pragma once

#include "output/table/outline.h"

/*
 * Fills an empty outline. Its first row is the function at `site` of the tree, and under each row
 * are that one's callers, out to the process. A row's `total` is the function's time, callees
 * included, on that path, and its `self` is the function's own part of that. A recursion counts
 * once, for the caller of its outermost call. Returns 0 or -ENOMEM.
 */
int callers_outline(struct outline *outline, const struct call_tree *tree, uint32_t site,
		    struct outline_bounds bounds);

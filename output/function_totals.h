/* A call tree's counts, added up for each function. */
#pragma once

#include "output/call_tree.h"

#define LANGUAGE_TABLE_TITLE "Language function, with its native callees"

struct function_total {
	uint64_t self;
	uint64_t total; /* A recursive function's time counts once. */
	uint64_t as_root; /* A process's too, which has none of the other two. */
	const char *label;
};

/* `self` is indexed by node. Returns an array on the heap that is indexed by label, or NULL. */
struct function_total *function_totals(const struct call_tree *tree, const uint64_t *self);
/*
 * The same for a language's functions alone, as --language-only would show them: what their native
 * and kernel callees take is their own. All other rows have no counts.
 */
struct function_total *language_totals(const struct call_tree *tree, const uint64_t *self);

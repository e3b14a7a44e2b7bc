/* A call tree's counts, added up for each function. */
#pragma once

#include "output/call_tree.h"

struct function_total {
	uint64_t self;
	uint64_t total; /* A recursive function's time counts once. */
	uint32_t site; /* Zero for a label that is no function's, such as a process's. */
};

/* `self` is indexed by node. Returns an array on the heap that is indexed by label, or NULL. */
struct function_total *function_totals(const struct call_tree *tree, const uint64_t *self);
/*
 * The same for a language's functions alone, as --language-only would show them: what their native
 * and kernel callees take is their own. All other rows have no counts.
 */
struct function_total *language_totals(const struct call_tree *tree, const uint64_t *self);

/* These two pick one of the above, and then one of its counts. */
static inline struct function_total *
function_totals_for(const struct call_tree *tree, const uint64_t *self, enum function_time time)
{
	return time == TIME_LANGUAGE_SELF ? language_totals(tree, self) :
					    function_totals(tree, self);
}

static inline uint64_t function_time_of(const struct function_total *function,
					enum function_time time)
{
	return time == TIME_TOTAL ? function->total : function->self;
}

/*
 * The frame that a wait or an allocation at this node is charged to: the innermost of the user's
 * own code, or else of the code that is nearest to that. It is the node itself if the stack has no
 * code. For a node of a waker, it is chosen among the waker's frames.
 */
uint32_t wait_owner(const struct call_tree *tree, uint32_t node);
/*
 * Returns an array on the heap, or NULL. For each node it has the one that gets its self time:
 * the node itself, unless it is the mark of an allocation or a wait, or comes after that.
 */
uint32_t *self_time_owners(const struct call_tree *tree);

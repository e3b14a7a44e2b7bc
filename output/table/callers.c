#include "output/table/callers.h"

#include <errno.h>

#include "base/scoped.h"
#include "output/function_totals.h"

struct inverted_tree {
	struct intern_table nodes; /* Of struct call_node, in which the parent is the callee. */
	VECTOR(struct branch) branches;
};

static void inverted_tree_release(struct inverted_tree *inverted)
{
	intern_deinit(&inverted->nodes);
	vector_deinit(&inverted->branches);
}

static void add_counts(struct branch *sum, const struct branch *counts)
{
	sum->self += counts->self;
	sum->total += counts->total;
	sum->baseline_total += counts->baseline_total;
}

/* Adds the counts to each frame from `node` out to its root. */
static bool add_path(struct inverted_tree *inverted, const struct call_tree *tree, uint32_t node,
		     const struct branch *counts)
{
	add_counts(&inverted->branches.items[0], counts);
	for (uint32_t callee = 0; node; node = call_tree_node(tree, node)->parent) {
		struct branch branch = { callee, .site = call_tree_node(tree, node)->site };

		callee = intern_add(&inverted->nodes, &(struct call_node){ callee, branch.site });
		if (!callee || (callee == inverted->branches.count &&
				!vector_push(&inverted->branches, branch)))
			return false;
		add_counts(&inverted->branches.items[callee], counts);
	}
	return true;
}

int callers_outline(struct outline *outline, const struct call_tree *tree, uint32_t site,
		    struct outline_bounds bounds)
{
	SCOPED(inverted_tree)
	struct inverted_tree inverted = { .nodes.key_size = sizeof(struct call_node) };
	/* For each node, the function's outermost call on the way to it; or 0. */
	SCOPED(heap) uint32_t *calls = calloc(tree->nodes.count + 1, sizeof(*calls));
	SCOPED(heap) struct branch *counts = calloc(tree->nodes.count + 1, sizeof(*counts));
	SCOPED(heap) uint32_t *owners = self_time_owners(tree);

	if (!calls || !counts || !owners || !vector_zero(&inverted.branches, 1))
		return -ENOMEM;
	for (uint32_t id = 1; id <= tree->nodes.count; id++) {
		const struct call_node *node = call_tree_node(tree, id);
		bool is_own = call_tree_node(tree, owners[id])->site == site;
		bool is_call = node->site == site && !call_tree_is_of_waker(tree, id);

		calls[id] = calls[node->parent] ?: is_call ? id : 0;
		add_counts(&counts[calls[id]],
			   &(struct branch){ .self = is_own ? tree->self[id] : 0,
					     .total = tree->self[id],
					     .baseline_total = tree->baseline_self[id] });
	}
	for (uint32_t id = 1; id <= tree->nodes.count; id++)
		if (calls[id] == id && !add_path(&inverted, tree, id, &counts[id]))
			return -ENOMEM;
	return outline_of_branches(outline, tree, inverted.branches.items, inverted.branches.count,
				   bounds);
}

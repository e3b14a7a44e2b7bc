#include "output/function_totals.h"

#include "base/scoped.h"

static bool is_outermost_call(const struct call_tree *tree, const struct call_node *call)
{
	for (const struct call_node *node = call; node->parent;) {
		node = call_tree_node(tree, node->parent);
		if (node->site == call->site)
			return false;
	}
	return true;
}

struct function_total *function_totals(const struct call_tree *tree, const uint64_t *self)
{
	SCOPED(heap) uint64_t *totals = call_tree_totals(tree, self);
	struct function_total *functions =
		totals ? calloc(tree->labels.count + 1, sizeof(*functions)) : NULL;

	for (uint32_t id = 1; functions && id <= tree->nodes.count; id++) {
		const struct call_node *node = call_tree_node(tree, id);
		struct function_total *function = &functions[call_tree_site(tree, id)->label];

		function->label = call_tree_label(tree, id);
		if (!node->parent)
			function->as_root += totals[id];
		if (call_tree_is_task(tree, id))
			continue;
		function->self += self[id];
		if (is_outermost_call(tree, node))
			function->total += totals[id];
	}
	return functions;
}

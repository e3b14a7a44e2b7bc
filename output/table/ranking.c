#include "output/table/ranking.h"

#include <errno.h>

#include "base/array.h"
#include "base/prefix.h"
#include "base/scoped.h"
#include "output/function_totals.h"

void ranking_release(struct ranking *ranking)
{
	vector_deinit(&ranking->rows);
}

static int compare_by_total(const void *left, const void *right)
{
	const struct ranked_row *a = left, *b = right;

	return compare_u64(b->total, a->total)	     ?:
		       compare_u64(b->self, a->self) ?:
						       strcmp(a->label, b->label);
}

static int compare_by_self(const void *left, const void *right)
{
	const struct ranked_row *a = left, *b = right;

	return compare_u64(b->self, a->self) ?: compare_by_total(left, right);
}

int ranking_of_roots(struct ranking *ranking, const struct call_tree *tree)
{
	SCOPED(heap) uint64_t *totals = call_tree_totals(tree, tree->self);
	SCOPED(heap) uint32_t *heaviest_children = calloc(tree->nodes.count + 1, sizeof(uint32_t));

	if (!totals || !heaviest_children)
		return -ENOMEM;
	/* A child's number is above its parent's, so a root is reached after its children. */
	for (uint32_t id = tree->nodes.count; id > 0; id--) {
		const struct call_node *node = call_tree_node(tree, id);
		uint32_t *heaviest = &heaviest_children[node->parent];
		struct ranked_row row = { call_tree_label(tree, id), .site = node->site,
					  .total = totals[id] };

		if (!*heaviest || totals[id] >= totals[*heaviest])
			*heaviest = id;
		if (node->parent || !row.total)
			continue;
		if (after_prefix(row.label, PID_GROUP_PREFIX) && heaviest_children[id])
			row.process = call_tree_label(tree, heaviest_children[id]);
		if (!vector_push(&ranking->rows, row))
			return -ENOMEM;
	}
	vector_sort(&ranking->rows, compare_by_total);
	return 0;
}

/* Takes over `totals`, which may be NULL. */
static int rank(struct ranking *ranking, const struct call_tree *tree,
		struct function_total *totals, enum table_order order)
{
	SCOPED(heap) struct function_total *functions = totals;

	if (!functions)
		return -ENOMEM;
	for (uint32_t id = 1; id <= tree->labels.count; id++) {
		struct ranked_row row = { intern_string(&tree->labels, id),
					  .site = functions[id].site, .self = functions[id].self,
					  .total = functions[id].total };

		if (row.total && !vector_push(&ranking->rows, row))
			return -ENOMEM;
	}
	vector_sort(&ranking->rows, order == SORT_BY_TOTAL ? compare_by_total : compare_by_self);
	return 0;
}

int ranking_of_frames(struct ranking *ranking, const struct call_tree *tree, enum table_order order)
{
	return rank(ranking, tree, function_totals(tree, tree->self), order);
}

int ranking_of_language(struct ranking *ranking, const struct call_tree *tree,
			enum table_order order)
{
	return rank(ranking, tree, language_totals(tree, tree->self), order);
}

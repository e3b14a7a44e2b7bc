#include "output/table/outline.h"

#include <errno.h>
#include <math.h>

#include "base/array.h"
#include "base/scoped.h"

#define MIN_DEFAULT_SHARE 0.01

/* What is worked out for each branch. */
struct twig {
	uint32_t first_shown_child;
	uint32_t next_shown_sibling;
	uint32_t hidden_children;
	struct branch hidden; /* Their sum. */
};

struct weighed {
	double weight;
	uint32_t id;
};

void outline_release(struct outline *outline)
{
	vector_deinit(&outline->rows);
}

static double weight_of(const struct branch *branch, struct outline_bounds bounds)
{
	return fmax((double)branch->total, bounds.baseline_scale * (double)branch->baseline_total);
}

/* A parent is at least as heavy as its child and has a lower number, so it comes first. */
static int compare_weighed(const void *left, const void *right)
{
	const struct weighed *a = left, *b = right;

	if (a->weight != b->weight)
		return a->weight < b->weight ? 1 : -1;
	return compare_u64(a->id, b->id);
}

static bool link_heaviest(const struct branch *branches, size_t count, struct outline_bounds bounds,
			  struct twig *twigs)
{
	SCOPED(heap) struct weighed *order = calloc(count, sizeof(*order));
	double least = bounds.limit ? 0 : MIN_DEFAULT_SHARE * weight_of(&branches[0], bounds);

	if (!order)
		return false;
	for (uint32_t id = 0; id < count; id++)
		order[id] = (struct weighed){ weight_of(&branches[id], bounds), id };
	qsort(order, count, sizeof(*order), compare_weighed);

	/* Lightest first, so that each list of siblings ends up heaviest first. */
	for (size_t place = count - 1; place > 0; place--) {
		const struct branch *branch = &branches[order[place].id];
		struct twig *parent = &twigs[branch->parent];

		if (order[place].weight == 0)
			continue;
		if (order[place].weight < least || (bounds.limit && place > bounds.limit)) {
			parent->hidden_children++;
			parent->hidden.self += branch->self;
			parent->hidden.total += branch->total;
			parent->hidden.baseline_total += branch->baseline_total;
		} else {
			twigs[order[place].id].next_shown_sibling = parent->first_shown_child;
			parent->first_shown_child = order[place].id;
		}
	}
	return true;
}

static bool add_hidden_row(struct outline *outline, const struct twig *parent, uint32_t depth)
{
	struct outline_row row = { .hidden = parent->hidden_children,
				   .depth = depth,
				   .is_first = !parent->first_shown_child,
				   .is_last = true,
				   .branch = parent->hidden };

	return !row.hidden || vector_push(&outline->rows, row);
}

int outline_of_branches(struct outline *outline, const struct call_tree *tree,
			const struct branch *branches, size_t count, struct outline_bounds bounds)
{
	SCOPED(heap) struct twig *twigs = calloc(count, sizeof(*twigs));
	bool ok = twigs && link_heaviest(branches, count, bounds, twigs);

	/* A walk with no recursion, as a stack may be 100,000 frames deep. */
	for (uint32_t parent = 0, id = ok ? twigs[0].first_shown_child : 0, depth = 0; ok;) {
		if (!id) {
			ok = add_hidden_row(outline, &twigs[parent], depth);
			if (!parent)
				break;
			id = twigs[parent].next_shown_sibling;
			parent = branches[parent].parent;
			depth--;
			continue;
		}

		struct outline_row row = {
			.label = call_tree_site_label(tree, branches[id].site),
			.depth = depth++,
			.is_first = twigs[parent].first_shown_child == id,
			.is_last = !twigs[id].next_shown_sibling && !twigs[parent].hidden_children,
			.branch = branches[id],
		};
		ok = vector_push(&outline->rows, row);
		parent = id;
		id = twigs[id].first_shown_child;
	}
	return ok ? 0 : -ENOMEM;
}

int outline_of_calls(struct outline *outline, const struct call_tree *tree,
		     struct outline_bounds bounds)
{
	SCOPED(heap) uint64_t *totals = call_tree_totals(tree, tree->self);
	SCOPED(heap) uint64_t *baseline = call_tree_totals(tree, tree->baseline_self);
	SCOPED(heap) struct branch *branches = calloc(tree->nodes.count + 1, sizeof(*branches));

	if (!totals || !baseline || !branches)
		return -ENOMEM;
	branches[0] = (struct branch){ .total = totals[0], .baseline_total = baseline[0] };
	for (uint32_t id = 1; id <= tree->nodes.count; id++) {
		const struct call_node *node = call_tree_node(tree, id);

		branches[id] = (struct branch){ node->parent, node->site, tree->self[id],
						totals[id], baseline[id] };
	}
	return outline_of_branches(outline, tree, branches, tree->nodes.count + 1, bounds);
}

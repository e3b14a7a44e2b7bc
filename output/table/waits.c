#include "output/table/waits.h"

#include <errno.h>

#include "base/array.h"

void wait_list_release(struct wait_list *list)
{
	vector_deinit(&list->rows);
}

static int compare_rows(const void *left, const void *right)
{
	const struct wait_row *a = left, *b = right;

	return compare_u64(b->value.of[COLUMN_WEIGHT], a->value.of[COLUMN_WEIGHT]) ?:
		       compare_u64(a->node, b->node);
}

bool wait_shows_frame(const struct call_tree *tree, uint32_t node)
{
	return call_tree_site(tree, node)->kind != BOX_INLINED ||
	       call_tree_origin(tree, node) == ORIGIN_OWN;
}

/* The kernel's way to the scheduler says little, so stacks that differ only there share a row. */
static uint32_t innermost_shown(const struct call_tree *tree, uint32_t mark)
{
	uint32_t first = call_tree_node(tree, mark)->parent, node = first;

	while (node &&
	       (call_tree_site(tree, node)->kind == BOX_KERNEL || !wait_shows_frame(tree, node)))
		node = call_tree_node(tree, node)->parent;
	return node && !call_tree_is_task(tree, node) ? node : first;
}

int wait_list_fill(struct wait_list *list, const struct call_tree *tree,
		   const struct profile *profile, enum profile_state state)
{
	/* The rows are first indexed by node. */
	if (!vector_zero(&list->rows, tree->nodes.count + 1))
		return -ENOMEM;

	struct wait_row *rows = list->rows.items;
	for (uint32_t id = 1; id <= profile->keys.count; id++)
		if (profile_key(profile, id)->state == state)
			profile_value_add(&rows[innermost_shown(tree, tree->key_nodes[id])].value,
					  profile->values.items[id - 1]);
	list->rows.count = 0;
	for (uint32_t node = 1; node <= tree->nodes.count; node++)
		if (!profile_value_is_empty(rows[node].value))
			rows[list->rows.count++] = (struct wait_row){ rows[node].value, node };
	vector_sort(&list->rows, compare_rows);
	return 0;
}

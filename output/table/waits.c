#include "output/table/waits.h"

#include <errno.h>
#include <stdio.h>

#include "base/array.h"
#include "base/prefix.h"
#include "base/scoped.h"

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

const char *waker_name(const struct call_tree *tree, uint32_t mark, char out[CALL_LABEL_SIZE])
{
	const char *name = after_prefix(call_tree_label(tree, mark), WAKER_PREFIX) ?: "";
	size_t length = strlen(name);

	snprintf(out, CALL_LABEL_SIZE, "%.*s", (int)length - (length && name[length - 1] == ']'),
		 name);
	return out;
}

/* The kernel's way to the scheduler says little, so stacks that differ only there share a row. */
static uint32_t innermost_shown(const struct call_tree *tree, uint32_t innermost)
{
	uint32_t node = innermost;

	while (node &&
	       (call_tree_site(tree, node)->kind == BOX_KERNEL || !wait_shows_frame(tree, node)))
		node = call_tree_node(tree, node)->parent;
	return node && !call_tree_is_task(tree, node) && node != call_tree_waker_mark(tree, node) ?
		       node :
		       innermost;
}

static uint32_t waiter_of_key(const struct call_tree *tree, uint32_t key)
{
	uint32_t mark = call_tree_before_waker(tree, tree->key_nodes[key]);

	return innermost_shown(tree, call_tree_node(tree, mark)->parent);
}

/* Takes rows that are indexed by node, drops the empty ones, and sorts the rest. */
static void rank_rows(struct wait_list *list)
{
	struct wait_row *rows = list->rows.items;
	size_t count = list->rows.count;

	list->rows.count = 0;
	for (uint32_t node = 1; node < count; node++) {
		rows[node].node = node;
		if (!profile_value_is_empty(rows[node].value))
			rows[list->rows.count++] = rows[node];
	}
	vector_sort(&list->rows, compare_rows);
}

/* A waker's stack is in the tree once for each waiter. Returns each node's first twin. */
static uint32_t *find_first_wakers(const struct call_tree *tree)
{
	SCOPED(intern) struct intern_table paths = { .key_size = sizeof(struct call_node) };
	SCOPED(vector) VECTOR(uint32_t) firsts_of_paths = { 0 };
	SCOPED(heap) uint32_t *firsts = calloc(tree->nodes.count + 1, sizeof(*firsts));
	bool failed = !firsts;

	for (uint32_t id = 1; !failed && id <= tree->nodes.count; id++) {
		const struct call_node *node = call_tree_node(tree, id);

		if (!call_tree_waker_mark(tree, id))
			continue;

		struct call_node step = { firsts[node->parent], node->site };
		uint32_t path = intern_with_row(&paths, &firsts_of_paths, &step, &failed);
		if (path)
			firsts[id] = firsts_of_paths.items[path - 1] =
				firsts_of_paths.items[path - 1] ?: id;
	}
	return failed ? NULL : MOVE(firsts);
}

/* Adds up each waker's rows, by node, and notes in each waiter's row which ended most of it. */
static bool add_wakers(struct wait_row *waiters, struct wait_row *wakers,
		       const struct call_tree *tree, const struct profile *profile)
{
	struct pair {
		uint32_t waiter;
		uint32_t waker;
	};
	SCOPED(intern) struct intern_table pairs = { .key_size = sizeof(struct pair) };
	SCOPED(vector) VECTOR(uint64_t) weights = { 0 };
	SCOPED(heap) uint32_t *firsts = find_first_wakers(tree);
	bool failed = !firsts;

	for (uint32_t id = 1; !failed && id <= profile->keys.count; id++) {
		if (profile_key(profile, id)->state != PROFILE_BLOCKED ||
		    !call_tree_waker_mark(tree, tree->key_nodes[id]))
			continue;

		struct profile_value value = profile->values.items[id - 1];
		struct pair pair = { waiter_of_key(tree, id),
				     firsts[innermost_shown(tree, tree->key_nodes[id])] };
		uint32_t number = intern_with_row(&pairs, &weights, &pair, &failed);
		uint64_t weight = number ? weights.items[number - 1] += value.of[COLUMN_WEIGHT] : 0;
		struct wait_row *waiter = &waiters[pair.waiter];

		profile_value_add(&wakers[pair.waker].value, value);
		if (weight > waiter->main_waker_weight) {
			waiter->main_waker = pair.waker;
			waiter->main_waker_weight = weight;
		}
	}
	return !failed;
}

int wait_lists_fill(struct wait_list waits[PROFILE_STATE_COUNT], struct wait_list *wakers,
		    const struct call_tree *tree, const struct profile *profile)
{
	for (enum profile_state state = PROFILE_BLOCKED; state < PROFILE_STATE_COUNT; state++) {
		struct wait_list *list = &waits[state];

		if (!vector_zero(&list->rows, tree->nodes.count + 1))
			return -ENOMEM;
		for (uint32_t id = 1; id <= profile->keys.count; id++)
			if (profile_key(profile, id)->state == state)
				profile_value_add(&list->rows.items[waiter_of_key(tree, id)].value,
						  profile->values.items[id - 1]);
		if (state == PROFILE_BLOCKED && tree->waker_marks &&
		    !(vector_zero(&wakers->rows, tree->nodes.count + 1) &&
		      add_wakers(list->rows.items, wakers->rows.items, tree, profile)))
			return -ENOMEM;
		rank_rows(list);
	}
	rank_rows(wakers);
	return 0;
}

#include "output/function_totals.h"

#include <stdio.h>

#include "base/scoped.h"
#include "output/language_view.h"

/* A node's part in a depth-first walk. */
struct links {
	uint32_t next_child; /* The first that has not been visited. */
	uint32_t next_sibling;
};

static bool has_row(const struct call_tree *tree, uint32_t id)
{
	return !call_tree_is_task(tree, id) && call_tree_site(tree, id)->kind != BOX_ESTIMATED;
}

/* Only a function's outermost call counts. A walk knows it by the calls that are still open. */
static bool add_outermost_calls(const struct call_tree *tree, const uint64_t *totals,
				struct function_total *functions)
{
	SCOPED(heap) struct links *links = calloc(tree->nodes.count + 1, sizeof(*links));
	SCOPED(heap) uint32_t *open_calls = calloc(tree->sites.count + 1, sizeof(*open_calls));

	if (!links || !open_calls)
		return false;
	for (uint32_t id = tree->nodes.count; id > 0; id--) {
		struct links *parent = &links[call_tree_node(tree, id)->parent];

		links[id].next_sibling = parent->next_child;
		parent->next_child = id;
	}
	for (uint32_t id = 0; id || links[0].next_child;) {
		uint32_t child = links[id].next_child;

		if (child) {
			links[id].next_child = links[child].next_sibling;
			open_calls[call_tree_node(tree, child)->site]++;
			id = child;
			continue;
		}
		if (--open_calls[call_tree_node(tree, id)->site] == 0 && has_row(tree, id))
			functions[call_tree_site(tree, id)->label].total += totals[id];
		id = call_tree_node(tree, id)->parent;
	}
	return true;
}

static bool is_wait_mark(const struct call_tree *tree, uint32_t node)
{
	enum box_kind kind = call_tree_site(tree, node)->kind;

	return kind == BOX_BLOCKED || kind == BOX_WAITING;
}

uint32_t wait_owner(const struct call_tree *tree, uint32_t node)
{
	uint32_t owner = node;

	for (; node; node = call_tree_node(tree, node)->parent)
		if (call_tree_origin(tree, node) < call_tree_origin(tree, owner))
			owner = node;
	return owner;
}

uint32_t *self_time_owners(const struct call_tree *tree)
{
	uint32_t *owners = calloc(tree->nodes.count + 1, sizeof(*owners));

	for (uint32_t id = 1; owners && id <= tree->nodes.count; id++)
		owners[id] = is_wait_mark(tree, id) ? wait_owner(tree, id) : id;
	return owners;
}

struct function_total *function_totals(const struct call_tree *tree, const uint64_t *self)
{
	SCOPED(heap) uint64_t *totals = call_tree_totals(tree, self);
	SCOPED(heap) uint32_t *owners = self_time_owners(tree);
	SCOPED(heap)
	struct function_total *functions = calloc(tree->labels.count + 1, sizeof(*functions));

	if (!totals || !owners || !functions || !add_outermost_calls(tree, totals, functions))
		return NULL;
	for (uint32_t id = 1; id <= tree->nodes.count; id++) {
		if (!has_row(tree, id))
			continue;
		functions[call_tree_site(tree, id)->label].site = call_tree_node(tree, id)->site;
		functions[call_tree_site(tree, owners[id])->label].self += self[id];
	}
	return MOVE(functions);
}

/* Returns, for each node, the one that gets its self time; or 0 if no language's frame is above. */
static uint32_t *find_owners(const struct call_tree *tree)
{
	uint32_t *owners = calloc(tree->nodes.count + 1, sizeof(*owners));
	char unnamed[CALL_LABEL_SIZE];

	snprintf(unnamed, sizeof(unnamed), "%s%s", UNNAMED_JIT_NAME, frame_suffix(FRAME_JIT));
	for (uint32_t id = 1; owners && id <= tree->nodes.count; id++) {
		owners[id] = owners[call_tree_node(tree, id)->parent];
		if (call_tree_site(tree, id)->kind == BOX_JIT &&
		    (owners[id] || strcmp(call_tree_label(tree, id), unnamed) != 0))
			owners[id] = id;
	}
	return owners;
}

struct function_total *language_totals(const struct call_tree *tree, const uint64_t *self)
{
	SCOPED(heap) uint32_t *owners = find_owners(tree);
	SCOPED(heap) uint64_t *owned = calloc(tree->nodes.count + 1, sizeof(*owned));

	if (!owners || !owned)
		return NULL;
	for (uint32_t id = 1; id <= tree->nodes.count; id++)
		if (owners[id])
			owned[owners[id]] += self[id];

	struct function_total *functions = function_totals(tree, owned);
	for (uint32_t id = 1; functions && id <= tree->nodes.count; id++) {
		uint32_t charged = is_wait_mark(tree, id) && owners[id] ? wait_owner(tree, id) : 0;

		/* As in function_totals, a wait belongs to the user's own function. */
		if (charged && call_tree_site(tree, charged)->kind == BOX_JIT) {
			functions[call_tree_site(tree, owners[id])->label].self -= self[id];
			functions[call_tree_site(tree, charged)->label].self += self[id];
		}
	}
	for (uint32_t id = 1; functions && id <= tree->nodes.count; id++)
		if (call_tree_site(tree, id)->kind != BOX_JIT)
			functions[call_tree_site(tree, id)->label] = (struct function_total){ 0 };
	return functions;
}

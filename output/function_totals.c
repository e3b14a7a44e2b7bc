#include "output/function_totals.h"

#include <stdio.h>

#include "base/scoped.h"
#include "base/tree_order.h"
#include "output/language_view.h"

static bool has_row(const struct call_tree *tree, uint32_t id)
{
	enum box_kind kind = call_tree_site(tree, id)->kind;

	return !call_tree_is_task(tree, id) && kind != BOX_ESTIMATED && kind != BOX_ALLOCATED &&
	       !call_tree_is_of_waker(tree, id);
}

/* Only a function's outermost call counts. In depth-first order, the others lie within that. */
static bool add_outermost_calls(const struct call_tree *tree, const uint64_t *totals,
				struct function_total *functions)
{
	SCOPED(heap) struct tree_place *places = tree_places(&tree->nodes);
	SCOPED(heap) uint32_t *order = calloc(tree->nodes.count + 1, sizeof(*order));
	SCOPED(heap) uint32_t *call_ends = calloc(tree->sites.count + 1, sizeof(*call_ends));

	if (!places || !order || !call_ends)
		return false;
	for (uint32_t id = 1; id <= tree->nodes.count; id++)
		order[places[id].position] = id;
	for (uint32_t position = 1; position <= tree->nodes.count; position++) {
		uint32_t id = order[position], *end = &call_ends[call_tree_node(tree, id)->site];

		if (position < *end || !has_row(tree, id))
			continue;
		*end = places[id].end;
		functions[call_tree_site(tree, id)->label].total += totals[id];
	}
	return true;
}

static bool is_charged_to_caller(const struct call_tree *tree, uint32_t node)
{
	enum box_kind kind = call_tree_site(tree, node)->kind;

	return kind == BOX_BLOCKED || kind == BOX_WAITING || kind == BOX_ALLOCATED;
}

uint32_t wait_owner(const struct call_tree *tree, uint32_t node)
{
	uint32_t owner = node, waker_mark = call_tree_waker_mark(tree, node);

	for (; node != waker_mark; node = call_tree_node(tree, node)->parent)
		if (call_tree_origin(tree, node) < call_tree_origin(tree, owner))
			owner = node;
	return owner;
}

static uint32_t self_time_owner(const struct call_tree *tree, uint32_t node)
{
	node = call_tree_before_waker(tree, node);
	return is_charged_to_caller(tree, node) ? wait_owner(tree, node) : node;
}

uint32_t *self_time_owners(const struct call_tree *tree)
{
	uint32_t *owners = calloc(tree->nodes.count + 1, sizeof(*owners));

	for (uint32_t id = 1; owners && id <= tree->nodes.count; id++)
		owners[id] = self_time_owner(tree, id);
	return owners;
}

struct function_total *function_totals(const struct call_tree *tree, const uint64_t *self)
{
	SCOPED(heap) uint64_t *totals = call_tree_totals(tree, self);
	SCOPED(heap)
	struct function_total *functions = calloc(tree->labels.count + 1, sizeof(*functions));

	if (!totals || !functions || !add_outermost_calls(tree, totals, functions))
		return NULL;
	for (uint32_t id = 1; id <= tree->nodes.count; id++) {
		if (has_row(tree, id))
			functions[call_tree_site(tree, id)->label].site =
				call_tree_node(tree, id)->site;

		uint32_t owner = self[id] ? self_time_owner(tree, id) : 0;
		if (owner && has_row(tree, owner))
			functions[call_tree_site(tree, owner)->label].self += self[id];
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
		if (call_tree_site(tree, id)->kind == BOX_JIT && !call_tree_is_of_waker(tree, id) &&
		    (owners[id] || strcmp(call_tree_label(tree, id), unnamed) != 0))
			owners[id] = id;
	}
	return owners;
}

static bool has_language(const struct call_tree *tree)
{
	for (uint32_t site = 1; site <= tree->sites.count; site++)
		if (call_tree_site_at(tree, site)->kind == BOX_JIT)
			return true;
	return false;
}

struct function_total *language_totals(const struct call_tree *tree, const uint64_t *self)
{
	if (!has_language(tree))
		return calloc(tree->labels.count + 1, sizeof(struct function_total));

	SCOPED(heap) uint32_t *owners = find_owners(tree);
	SCOPED(heap) uint64_t *owned = calloc(tree->nodes.count + 1, sizeof(*owned));

	if (!owners || !owned)
		return NULL;
	for (uint32_t id = 1; id <= tree->nodes.count; id++)
		if (owners[id])
			owned[owners[id]] += self[id];

	struct function_total *functions = function_totals(tree, owned);
	for (uint32_t id = 1; functions && id <= tree->nodes.count; id++) {
		uint32_t last = call_tree_before_waker(tree, id);
		uint32_t charged =
			is_charged_to_caller(tree, last) && owners[id] ? wait_owner(tree, last) : 0;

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

#include "base/tree_order.h"

#include "base/scoped.h"

struct tree_place *tree_places_by(const struct intern_table *tree, const struct ranked_id *order)
{
	struct tree_place *places = calloc(tree->count + 1, sizeof(*places));
	SCOPED(heap) uint32_t *sizes = calloc(tree->count + 1, sizeof(*sizes));
	if (!places || !sizes) {
		free(places);
		return NULL;
	}

	/* A parent's number is below its children's. */
	for (uint32_t id = tree->count; id > 0; id--)
		sizes[intern_parent(tree, id)] += ++sizes[id];
	/* At first, both fields count from the position after the parent's. */
	for (uint32_t i = 0; i < tree->count; i++) {
		uint32_t id = order ? order[i].id : i + 1;
		struct tree_place *parent = &places[intern_parent(tree, id)];

		places[id].position = parent->end;
		parent->end += sizes[id];
	}
	places[0].end++;
	for (uint32_t id = 1; id <= tree->count; id++) {
		places[id].position += places[intern_parent(tree, id)].position + 1;
		places[id].end = places[id].position + sizes[id];
	}
	return places;
}

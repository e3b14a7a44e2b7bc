#include "base/tree_order.h"

struct tree_place *tree_places(const struct intern_table *tree)
{
	struct tree_place *places = calloc(tree->count + 1, sizeof(*places));
	if (!places)
		return NULL;

	/* `end` first counts a node's descendants, and then is the position for its next child. */
	for (uint32_t id = tree->count; id > 0; id--)
		places[intern_parent(tree, id)].end += places[id].end + 1;
	places[0].end = 1;
	for (uint32_t id = 1; id <= tree->count; id++) {
		struct tree_place *parent = &places[intern_parent(tree, id)];
		uint32_t position = parent->end;

		parent->end += places[id].end + 1;
		places[id] = (struct tree_place){ position, position + 1 };
	}
	return places;
}

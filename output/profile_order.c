#include "output/profile_order.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/array.h"
#include "base/scoped.h"
#include "base/sort.h"

/*
 * Sorts a table's rows by their keys in `items`. Returns an array on the heap with the new number
 * for each row, or NULL.
 */
static uint32_t *sort_rows(void *rows, size_t row_size, struct keyed_id *items, size_t count)
{
	SCOPED(heap) uint32_t *numbers = calloc(count + 1, sizeof(*numbers));
	SCOPED(heap) char *old = calloc(count + 1, row_size);

	if (!numbers || !old || !sort_by_key(items, count, sizeof(*items)))
		return NULL;
	if (count)
		memcpy(old, rows, count * row_size);
	for (size_t i = 0; i < count; i++) {
		memcpy((char *)rows + i * row_size, old + (items[i].id - 1) * row_size, row_size);
		numbers[items[i].id] = i + 1;
	}
	return MOVE(numbers);
}

/* Any order will do, and one by hash is several times quicker to find than one by name. */
static uint64_t hash_of(const struct profile *profile, const uint32_t *strings, size_t count,
			uint64_t hash)
{
	for (size_t i = 0; i < count; i++) {
		const char *text = profile_string(profile, strings[i]);

		hash = XXH3_64bits_withSeed(text, strlen(text), hash);
	}
	return hash;
}

static uint32_t *order_locations(struct profile *profile)
{
	size_t count = profile->locations.count;
	SCOPED(heap) struct keyed_id *items = calloc(count + 1, sizeof(*items));

	if (!items)
		return NULL;
	for (uint32_t id = 1; id <= count; id++) {
		const struct profile_location *location = profile_location(profile, id);
		const struct profile_frame *frame = profile_frame(profile, location->frame);
		const uint32_t strings[] = { frame->name, frame->file, location->binary,
					     location->build_id, location->remedy };
		const uint32_t numbers[] = { frame->kind, frame->line, frame->start_line };

		items[id - 1] = (struct keyed_id){ hash_of(profile, strings, ARRAY_LEN(strings),
							   XXH3_64bits(numbers, sizeof(numbers))),
						   id };
	}
	return sort_rows(profile->locations.items, sizeof(struct profile_location), items, count);
}

bool profile_move_stacks(struct profile *profile, const struct tree_place *places)
{
	SCOPED(intern) struct intern_table old = profile->stacks;

	profile->stacks = (struct intern_table){ old.key_size, .is_tree = true };

	struct profile_stack *stacks = intern_extend(&profile->stacks, old.count);
	for (uint32_t id = 1; stacks && id <= old.count; id++) {
		const struct profile_stack *stack = intern_key(&old, id);

		stacks[places[id].position - 1] =
			(struct profile_stack){ places[stack->caller].position, stack->location };
	}
	return stacks;
}

/* Depth first, and the callees of a stack by their locations. Returns where each has gone. */
static struct tree_place *order_stacks(struct profile *profile, const uint32_t *locations)
{
	uint32_t count = profile->stacks.count;
	struct profile_stack *stacks = (struct profile_stack *)profile->stacks.bytes.items;
	SCOPED(heap) struct ranked_id *siblings = calloc(count + 1, sizeof(*siblings));

	if (!siblings)
		return NULL;
	for (uint32_t i = 0; i < count; i++) {
		stacks[i].location = locations[stacks[i].location];
		siblings[i] = (struct ranked_id){ i + 1, stacks[i].location };
	}

	SCOPED(heap)
	struct tree_place *places =
		sort_by_rank(siblings, count) ? tree_places_by(&profile->stacks, siblings) : NULL;
	free(MOVE(siblings));
	return places && profile_move_stacks(profile, places) && intern_index(&profile->stacks) ?
		       MOVE(places) :
		       NULL;
}

static uint32_t *order_tasks(struct profile *profile)
{
	SCOPED(heap) struct keyed_id *items = calloc(profile->tasks.count + 1, sizeof(*items));

	for (uint32_t id = 1; items && id <= profile->tasks.count; id++) {
		const struct profile_task *task = profile_task(profile, id);

		items[id - 1] =
			(struct keyed_id){ hash_of(profile, task->labels, LABEL_COUNT, task->pid),
					   id };
	}
	return items ? sort_rows(profile->tasks.bytes.items, sizeof(struct profile_task), items,
				 profile->tasks.count) :
		       NULL;
}

/* By stack, task, tick, verdict and state. Each sort keeps the order of the one before for ties. */
static struct ranked_id *sort_keys(const struct profile *profile)
{
	uint32_t count = profile->keys.count;
	SCOPED(heap) struct ranked_id *order = calloc(count + 1, sizeof(*order));
	bool ok = order;

	for (uint32_t i = 0; ok && i < count; i++)
		order[i].id = i + 1;
	for (int pass = 0; ok && pass < 4; pass++) {
		for (uint32_t i = 0; i < count; i++) {
			const struct profile_key *key = profile_key(profile, order[i].id);
			const uint32_t ranks[] = { key->verdict * PROFILE_STATE_COUNT + key->state,
						   key->tick, key->task, key->stack };

			order[i].rank = ranks[pass];
		}
		ok = sort_by_rank(order, count);
	}
	return ok ? MOVE(order) : NULL;
}

/* Moves item `order[i].id` to place i, by way of `spare`, which has room for all. */
static inline void permute(void *items, size_t size, const struct ranked_id *order, size_t count,
			   void *spare)
{
	for (size_t i = 0; i < count; i++)
		memcpy((char *)spare + i * size, (char *)items + (order[i].id - 1) * size, size);
	memcpy(items, spare, count * size);
}

static bool order_keys(struct profile *profile)
{
	uint32_t count = profile->keys.count;
	SCOPED(heap) struct ranked_id *order = sort_keys(profile);
	SCOPED(heap)
	struct profile_value *spare = calloc(count, sizeof(*spare)); /* Keys fit too. */

	if (!order || !spare)
		return false;
	prefer_huge_pages(spare, count * sizeof(*spare));
	permute(profile->keys.bytes.items, sizeof(struct profile_key), order, count, spare);
	permute(profile->values.items, sizeof(struct profile_value), order, count, spare);
	return true;
}

bool profile_put_in_order(struct profile *profile)
{
	if (!profile->keys.count)
		return true;

	SCOPED(heap) uint32_t *locations = order_locations(profile);
	SCOPED(heap)
	struct tree_place *places = locations ? order_stacks(profile, locations) : NULL;
	SCOPED(heap) uint32_t *tasks = order_tasks(profile);
	if (!places || !tasks || !intern_index(&profile->tasks))
		return false;

	struct profile_key *keys = (struct profile_key *)profile->keys.bytes.items;
	for (uint32_t i = 0; i < profile->keys.count; i++) {
		keys[i].stack = places[keys[i].stack].position;
		keys[i].task = tasks[keys[i].task];
	}
	free(MOVE(places));
	return order_keys(profile) && intern_index(&profile->keys);
}

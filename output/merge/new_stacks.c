#include "output/merge/new_stacks.h"

#define LISTED UINT32_MAX /* In place of a number in the result: it is about to get one. */

enum {
	LOOK_AHEAD = 16
};

/* Lists the stack, and those of its callers that the result lacks too, the outermost first. */
static bool list_stack(struct merge_scratch *scratch, const struct profile *from, uint32_t id)
{
	size_t first = scratch->new_stacks.count;

	for (; id && !scratch->stacks.items[id]; id = profile_stack(from, id)->caller) {
		if (!vector_push(&scratch->new_stacks, id))
			return false;
		scratch->stacks.items[id] = LISTED;
	}

	uint32_t *listed = scratch->new_stacks.items;
	for (size_t end = scratch->new_stacks.count; first + 1 < end; first++, end--) {
		id = listed[first];
		listed[first] = listed[end - 1];
		listed[end - 1] = id;
	}
	return true;
}

static bool list_what_is_new(struct merge_scratch *scratch, const struct profile *from)
{
	const struct merged_row *rows = scratch->rows.items;

	scratch->new_stacks.count = scratch->new_locations.count = 0;
	for (size_t i = 1; i < scratch->rows.count; i++) {
		if (i + LOOK_AHEAD < scratch->rows.count)
			__builtin_prefetch(&scratch->stacks.items[rows[i + LOOK_AHEAD].key.stack]);
		if (!list_stack(scratch, from, rows[i].key.stack))
			return false;
	}
	for (size_t i = 0; i < scratch->new_stacks.count; i++) {
		uint32_t id = profile_stack(from, scratch->new_stacks.items[i])->location;

		if (scratch->locations.items[id])
			continue;
		if (!vector_push(&scratch->new_locations, id))
			return false;
		scratch->locations.items[id] = LISTED;
	}
	return true;
}

static uint32_t name_of_location(const struct profile *from, uint32_t id)
{
	return profile_frame(from, profile_location(from, id)->frame)->name;
}

static void add_locations(struct merge *merge, const uint32_t *ids, size_t count)
{
	const struct profile *from = merge->from;
	struct merger *merger = merge->merger;
	const char *names[INTERN_BATCH] = { 0 };
	struct place places[INTERN_BATCH];
	uint32_t found[INTERN_BATCH];

	for (size_t i = 0; i < count; i++)
		names[i] = profile_string(from, name_of_location(from, ids[i]));
	intern_find_batch(&merge->to->strings, names, count, found);
	for (size_t i = 0; i < count; i++) {
		const struct profile_location *location = profile_location(from, ids[i]);

		if (found[i])
			merge->scratch.strings.items[name_of_location(from, ids[i])] = found[i];
		places[i] = merge_place_of(merge, location, location->frame);
	}
	intern_find_batch(&merger->places, places, count, found);
	for (size_t i = 0; i < count; i++) {
		uint32_t *taken = &merge->scratch.locations.items[ids[i]];

		/* After memory has run out, a place may have no location. */
		*taken = found[i] && found[i] <= merger->place_locations.count ?
				 merger->place_locations.items[found[i] - 1] :
				 merge_take_place(merge, places[i]);
		merge->failed |= !*taken;
	}
}

/* A run of the list in which each stack is on top of the one before. */
struct chain {
	uint32_t first;
	uint32_t end;
};

static struct profile_stack listed_stack(const struct merge *merge, uint32_t index)
{
	const struct merge_scratch *scratch = &merge->scratch;
	const struct profile_stack *stack =
		profile_stack(merge->from, scratch->new_stacks.items[index]);

	return (struct profile_stack){ scratch->stacks.items[stack->caller],
				       scratch->locations.items[stack->location] };
}

static struct chain chain_from(const struct merge *merge, uint32_t first)
{
	const uint32_t *listed = merge->scratch.new_stacks.items;
	uint32_t end = first + 1;

	while (end < merge->scratch.new_stacks.count &&
	       profile_stack(merge->from, listed[end])->caller == listed[end - 1])
		end++;
	return (struct chain){ first, end };
}

/*
 * A stack that comes right after its caller is found or added with no search. So this goes on along
 * the chain for as long as that holds, and leaves the rest for a later batch.
 */
static void add_chain(struct merge *merge, struct chain *chain)
{
	struct merge_scratch *scratch = &merge->scratch;
	struct intern_table *stacks = &merge->to->stacks;
	struct profile_stack stack = listed_stack(merge, chain->first);

	for (uint32_t id = intern_add(stacks, &stack); id;) {
		scratch->stacks.items[scratch->new_stacks.items[chain->first++]] = id;
		if (chain->first == chain->end)
			return;
		stack = listed_stack(merge, chain->first);
		if (id == stacks->count)
			id = intern_add(stacks, &stack);
		else if (memcmp(intern_key(stacks, ++id), &stack, sizeof(stack)) != 0)
			return;
	}
	merge->failed = true;
}

/* A batch is of those waiting chains whose callers have their numbers. The first always is one. */
static void add_stacks(struct merge *merge)
{
	struct chain waiting[INTERN_BATCH];
	size_t waiting_count = 0;

	for (uint32_t next = 0;
	     !merge->failed && (waiting_count || next < merge->scratch.new_stacks.count);) {
		struct profile_stack stacks[INTERN_BATCH];
		bool is_ready[INTERN_BATCH];
		size_t count = 0, kept = 0;

		for (; waiting_count < INTERN_BATCH && next < merge->scratch.new_stacks.count;
		     next = waiting[waiting_count++].end)
			waiting[waiting_count] = chain_from(merge, next);
		for (size_t i = 0; i < waiting_count; i++) {
			stacks[count] = listed_stack(merge, waiting[i].first);
			is_ready[i] = stacks[count].caller != LISTED;
			count += is_ready[i];
		}
		intern_prefetch(&merge->to->stacks, stacks, count);
		for (size_t i = 0; i < waiting_count; i++) {
			if (is_ready[i])
				add_chain(merge, &waiting[i]);
			waiting[kept] = waiting[i];
			kept += waiting[i].first < waiting[i].end;
		}
		waiting_count = kept;
	}
}

void merge_renumber_stacks(struct merge *merge)
{
	struct merge_scratch *scratch = &merge->scratch;
	struct merger *merger = merge->merger;

	merge->failed |= !list_what_is_new(scratch, merge->from);
	pthread_mutex_lock(&merger->names_lock);
	for (size_t i = 0, count = scratch->new_locations.count; i < count && !merge->failed;
	     i += INTERN_BATCH)
		add_locations(merge, &scratch->new_locations.items[i],
			      count - i < INTERN_BATCH ? count - i : INTERN_BATCH);
	pthread_mutex_unlock(&merger->names_lock);

	pthread_mutex_lock(&merger->samples_lock);
	add_stacks(merge);
	pthread_mutex_unlock(&merger->samples_lock);
	for (size_t i = 1; i < scratch->rows.count; i++)
		scratch->rows.items[i].key.stack =
			scratch->stacks.items[scratch->rows.items[i].key.stack];
}

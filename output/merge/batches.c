#include "output/merge/batches.h"

#define LOOK_AHEAD ((size_t)16)

/* A sample is compared only with the last row that has its stack, so two rows may share a key. */
static bool sum_rows(struct merge *merge)
{
	const struct profile *from = merge->from;
	struct merge_scratch *scratch = merge->scratch;
	struct merged_row row;

	if (!vector_zero(&scratch->rows, 1) ||
	    !vector_zero(&scratch->latest_rows, from->stacks.count + 1))
		return false;

	uint32_t *latest_rows = scratch->latest_rows.items;
	for (uint32_t id = 1; id <= from->keys.count; id++) {
		if (id + 2 * LOOK_AHEAD <= from->keys.count) {
			uint32_t near = profile_key(from, id + LOOK_AHEAD)->stack;
			uint32_t far = profile_key(from, id + 2 * LOOK_AHEAD)->stack;

			__builtin_prefetch(&latest_rows[far]);
			__builtin_prefetch(&scratch->rows.items[latest_rows[near]]);
		}
		if (!merge_select_row(merge, id, &row))
			continue;

		struct merged_row *latest = &scratch->rows.items[latest_rows[row.key.stack]];
		if (memcmp(&latest->key, &row.key, sizeof(row.key)) == 0)
			profile_value_add(&latest->value, row.value);
		else if (vector_push(&scratch->rows, row))
			latest_rows[row.key.stack] = scratch->rows.count - 1;
		else
			return false;
	}
	return true;
}

/* A stack's number is above its caller's, so one pass downwards reaches every caller. */
static bool mark_what_rows_use(struct merge_scratch *scratch, const struct profile *from)
{
	if (!vector_zero(&scratch->stack_is_used, from->stacks.count + 1) ||
	    !vector_zero(&scratch->location_is_used, from->locations.count + 1))
		return false;

	bool *is_used = scratch->stack_is_used.items;
	for (uint32_t id = from->stacks.count; id > 0; id--) {
		const struct profile_stack *stack = profile_stack(from, id);

		is_used[id] |= scratch->latest_rows.items[id] != 0;
		is_used[stack->caller] |= is_used[id];
		scratch->location_is_used.items[stack->location] |= is_used[id];
	}
	return true;
}

/* A counting sort. In this order a stack's caller is seldom in the same batch as the stack. */
static bool sort_stacks_by_depth(struct merge_scratch *scratch, const struct profile *from)
{
	uint32_t count = from->stacks.count, deepest = 0;

	if (!vector_zero(&scratch->depths, count + 1))
		return false;

	uint32_t *depths = scratch->depths.items;
	for (uint32_t id = 1; id <= count; id++) {
		if (scratch->stack_is_used.items[id])
			depths[id] = depths[profile_stack(from, id)->caller] + 1;
		deepest = depths[id] > deepest ? depths[id] : deepest;
	}
	if (!vector_zero(&scratch->depth_starts, deepest + 2) ||
	    !vector_reserve(&scratch->by_depth, count + 1))
		return false;

	uint32_t *starts = scratch->depth_starts.items;
	for (uint32_t id = 1; id <= count; id++)
		starts[depths[id] + 1] += depths[id] > 0;
	for (uint32_t depth = 1; depth <= deepest; depth++)
		starts[depth + 1] += starts[depth];
	scratch->by_depth.count = starts[deepest + 1];
	for (uint32_t id = 1; id <= count; id++)
		if (depths[id])
			scratch->by_depth.items[starts[depths[id]]++] = id;
	return true;
}

static void add_names_of_rows(struct merge *merge)
{
	const struct profile *from = merge->from;

	for (uint32_t next = 1; next <= from->locations.count && !merge->failed;) {
		const char *names[INTERN_BATCH];
		struct place places[INTERN_BATCH];
		uint32_t ids[INTERN_BATCH];
		size_t count = 0;

		for (; next <= from->locations.count && count < INTERN_BATCH; next++) {
			uint32_t frame = profile_location(from, next)->frame;

			ids[count] = next;
			names[count] = profile_string(from, profile_frame(from, frame)->name);
			count += merge->scratch->location_is_used.items[next];
		}
		intern_prefetch(&merge->to->strings, names, count);
		for (size_t i = 0; i < count; i++) {
			const struct profile_location *location = profile_location(from, ids[i]);

			places[i] = merge_place_of(merge, location, location->frame);
		}
		intern_prefetch(&merge->merger->places, places, count);
		for (size_t i = 0; i < count; i++)
			merge->scratch->locations.items[ids[i]] = merge_take_place(merge, places[i]);
	}
}

static size_t batch_size(size_t left)
{
	return left < INTERN_BATCH ? left : INTERN_BATCH;
}

static struct profile_stack renumber_stack(const struct merge *merge, uint32_t id)
{
	const struct profile_stack *stack = profile_stack(merge->from, id);

	return (struct profile_stack){ merge->scratch->stacks.items[stack->caller],
				       merge->scratch->locations.items[stack->location] };
}

static void add_stacks_of_rows(struct merge *merge)
{
	struct merge_scratch *scratch = merge->scratch;

	merge->failed |= !vector_zero(&scratch->stacks, merge->from->stacks.count + 1);
	for (size_t first = 0; first < scratch->by_depth.count && !merge->failed;
	     first += INTERN_BATCH) {
		const uint32_t *ids = &scratch->by_depth.items[first];
		size_t count = batch_size(scratch->by_depth.count - first);
		struct profile_stack stacks[INTERN_BATCH];

		for (size_t i = 0; i < count; i++)
			stacks[i] = renumber_stack(merge, ids[i]);
		intern_prefetch(&merge->to->stacks, stacks, count);
		for (size_t i = 0; i < count; i++) {
			/* A caller in this batch had no number yet when `stacks` was filled. */
			struct profile_stack stack = renumber_stack(merge, ids[i]);

			scratch->stacks.items[ids[i]] =
				profile_add_stack(merge->to, stack.caller, stack.location);
			merge->failed |= !scratch->stacks.items[ids[i]];
		}
	}
}

static void add_rows(struct merge *merge)
{
	const struct merge_scratch *scratch = merge->scratch;

	for (size_t first = 1; first < scratch->rows.count && !merge->failed;
	     first += INTERN_BATCH) {
		struct merged_row *rows = &scratch->rows.items[first];
		size_t count = batch_size(scratch->rows.count - first);

		for (size_t i = 0; i < count; i++)
			rows[i].key.stack = scratch->stacks.items[rows[i].key.stack];
		merge_add_rows(merge, rows, count);
	}
}

bool merge_suits_batches(const struct merge *merge)
{
	const struct selection *selection = &merge->merger->selection;
	const struct profile *from = merge->from;

	/* While the result's ticks are the source's, few samples share a key. */
	if (!selection->stacks || selection->stand_ins || selection->sink ||
	    merge->to->tick_ms == from->tick_ms)
		return false;
	/* A batch takes each location for one frame, as is so in every block. */
	for (uint32_t id = 1; id <= from->frames.count; id++)
		if (profile_frame(from, id)->outer)
			return false;
	return true;
}

void merge_in_batches(struct merge *merge)
{
	struct merger *merger = merge->merger;

	if (merge->failed || !sum_rows(merge) || !mark_what_rows_use(merge->scratch, merge->from) ||
	    !sort_stacks_by_depth(merge->scratch, merge->from))
		merge->failed = true;
	add_names_of_rows(merge);

	pthread_mutex_lock(&merger->samples_lock);
	merger->free_scratch ^= 1;
	pthread_mutex_unlock(&merger->names_lock);
	add_stacks_of_rows(merge);
	add_rows(merge);
	pthread_mutex_unlock(&merger->samples_lock);
}

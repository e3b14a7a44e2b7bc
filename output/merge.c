#include "output/merge.h"

#include <string.h>

#include "base/array.h"

#define NOT_CHOSEN UINT32_MAX
#define LOOK_AHEAD ((size_t)16)

struct place {
	uint32_t binary;
	uint32_t build_id;
	struct profile_frame frame;
};

/* The arrays give, for each number in `from`, its number in the result; or 0 until it is known. */
struct merge {
	struct merger *merger;
	struct profile *to;
	const struct profile *from;
	struct merge_scratch *scratch;
	uint32_t *strings;
	uint32_t *locations; /* Only of those that have no inlined calls. */
	uint32_t *stacks;
	uint32_t *tasks;
	uint32_t *rows; /* For each stack, its latest among the scratch rows, counting from 1. */
	uint32_t *used_locations; /* Not zero if a row passes through it. */
	/* Of the last samples, since most are like those before them. */
	uint32_t from_tick;
	uint32_t to_tick;
	uint64_t period_ns;
	bool sums_rows;
	bool has_inlined_calls;
	bool failed;
};

void merger_init(struct merger *merger, struct profile *profile, struct selection selection)
{
	*merger = (struct merger){ .profile = profile,
				   .selection = selection,
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .stacks_lock = PTHREAD_MUTEX_INITIALIZER,
				   .shortest_period_ns = UINT64_MAX,
				   .places.key_size = sizeof(struct place) };
}

void merger_deinit(struct merger *merger)
{
	intern_deinit(&merger->places);
	vector_deinit(&merger->place_locations);
	for (size_t i = 0; i < ARRAY_LEN(merger->scratches); i++) {
		vector_deinit(&merger->scratches[i].numbers);
		vector_deinit(&merger->scratches[i].pending);
		vector_deinit(&merger->scratches[i].rows);
		vector_deinit(&merger->scratches[i].by_depth);
	}
}

void merger_clear(struct merger *merger)
{
	profile_clear(merger->profile);
	intern_clear(&merger->places);
	merger->place_locations.count = 0;
}

static uint32_t checked(struct merge *merge, uint32_t id)
{
	merge->failed |= !id;
	return id;
}

static uint32_t take_string(struct merge *merge, uint32_t id)
{
	if (!id || merge->strings[id])
		return merge->strings[id];

	/* What is there already has been made safe to show, which costs more than finding it. */
	const char *text = profile_string(merge->from, id);
	uint32_t known = intern_find(&merge->to->strings, text);
	return merge->strings[id] =
		       known ? known : checked(merge, profile_add_string(merge->to, text));
}

static struct place place_of(struct merge *merge, const struct profile_location *location,
			     uint32_t frame_id)
{
	const struct profile_frame *from = profile_frame(merge->from, frame_id);
	struct place place = { .frame = { .name = take_string(merge, from->name),
					  .kind = from->kind } };

	if (merge->merger->selection.lines) {
		place.frame.file = take_string(merge, from->file);
		place.frame.line = from->line;
	}
	place.binary = take_string(merge, location->binary);
	place.build_id = take_string(merge, location->build_id);
	return place;
}

/* Returns its location. */
static uint32_t take_place(struct merge *merge, struct place place)
{
	struct merger *merger = merge->merger;
	uint32_t number = intern_add(&merger->places, &place);

	if (number > merger->place_locations.count) {
		struct profile_location added = { .binary = place.binary,
						  .frame =
							  profile_add_frame(merge->to, place.frame),
						  .build_id = place.build_id };

		if (!vector_push(&merger->place_locations, profile_add_location(merge->to, added)))
			return 0;
	}
	return number ? merger->place_locations.items[number - 1] : 0;
}

static uint32_t add_stack(struct merge *merge, uint32_t caller, uint32_t location)
{
	return checked(merge, profile_add_stack(merge->to, caller, location));
}

static uint32_t take_location(struct merge *merge, uint32_t stack, uint32_t id)
{
	if (merge->locations[id])
		return add_stack(merge, stack, merge->locations[id]);

	struct merge_scratch *scratch = merge->scratch;
	const struct profile_location *location = profile_location(merge->from, id);
	size_t floor = scratch->pending.count;
	uint32_t taken = 0;

	for (uint32_t frame = location->frame; frame;
	     frame = profile_frame(merge->from, frame)->outer)
		merge->failed |= !vector_push(&scratch->pending, frame);

	bool is_one_frame = scratch->pending.count == floor + 1;
	while (scratch->pending.count > floor) {
		taken = take_place(merge,
				   place_of(merge, location,
					    scratch->pending.items[--scratch->pending.count]));
		stack = add_stack(merge, stack, taken);
	}
	if (is_one_frame)
		merge->locations[id] = taken;
	return stack;
}

static uint32_t take_stack(struct merge *merge, uint32_t id)
{
	struct merge_scratch *scratch = merge->scratch;

	for (; id && !merge->stacks[id]; id = profile_stack(merge->from, id)->caller)
		merge->failed |= !vector_push(&scratch->pending, id);

	uint32_t stack = merge->stacks[id];
	while (scratch->pending.count > 0) {
		id = scratch->pending.items[--scratch->pending.count];
		stack = take_location(merge, stack, profile_stack(merge->from, id)->location);
		merge->stacks[id] = stack;
	}
	return stack;
}

static uint32_t take_task(struct merge *merge, uint32_t id)
{
	const struct selection *selection = &merge->merger->selection;
	struct profile_task task = *profile_task(merge->from, id);

	if (selection->choose && !selection->choose(selection->context, merge->from, &task))
		return NOT_CHOSEN;
	for (size_t i = 0; i < LABEL_COUNT; i++)
		task.labels[i] = take_string(merge, task.labels[i]);
	return checked(merge, profile_add_task(merge->to, task));
}

static void note_period(struct merge *merge, struct profile_value value)
{
	struct merger *merger = merge->merger;

	if (value.weight_ns != value.samples * merge->period_ns)
		merge->period_ns = value.weight_ns / value.samples;

	uint64_t period_ns = merge->period_ns;
	if (period_ns < merger->shortest_period_ns)
		merger->shortest_period_ns = period_ns;
	if (period_ns > merger->longest_period_ns)
		merger->longest_period_ns = period_ns;
}

static void add_row(struct merge *merge, struct merged_row row)
{
	struct merge_scratch *scratch = merge->scratch;
	uint32_t *number = &merge->rows[row.key.stack];
	if (!vector_reserve(&scratch->rows, scratch->rows.count + 1)) {
		merge->failed = true;
		return;
	}

	struct merged_row *last = &scratch->rows.items[*number - !!*number];
	if (*number && last->key.tick == row.key.tick && last->key.task == row.key.task &&
	    last->key.verdict == row.key.verdict && last->key.state == row.key.state) {
		profile_value_add(&last->value, row.value);
		return;
	}
	scratch->rows.items[scratch->rows.count++] = row;
	*number = scratch->rows.count;
}

/* Afterwards `rows` is not zero for any stack that a row passes through. */
static void take_names_of_rows(struct merge *merge)
{
	const struct profile *from = merge->from;
	uint32_t *is_used = merge->used_locations;

	for (uint32_t id = from->stacks.count; id > 0; id--) {
		const struct profile_stack *stack = profile_stack(from, id);

		merge->rows[stack->caller] |= merge->rows[id];
		is_used[stack->location] |= merge->rows[id];
	}
	for (uint32_t next = 1; next <= from->locations.count && !merge->failed;) {
		const char *names[INTERN_BATCH];
		struct place places[INTERN_BATCH];
		uint32_t ids[INTERN_BATCH];
		size_t count = 0;

		for (; next <= from->locations.count && count < INTERN_BATCH; next++) {
			const struct profile_frame *frame =
				profile_frame(from, profile_location(from, next)->frame);

			ids[count] = next;
			names[count] = profile_string(from, frame->name);
			count += is_used[next] && !frame->outer;
			merge->has_inlined_calls |= frame->outer;
		}
		intern_prefetch(&merge->to->strings, names, count);
		for (size_t i = 0; i < count; i++) {
			const struct profile_location *location = profile_location(from, ids[i]);

			places[i] = place_of(merge, location, location->frame);
		}
		intern_prefetch(&merge->merger->places, places, count);
		for (size_t i = 0; i < count; i++)
			merge->locations[ids[i]] = take_place(merge, places[i]);
	}
}

/* Lists the stacks that rows pass through, the shortest first, so that no batch waits on itself. */
static void sort_stacks_by_depth(struct merge *merge)
{
	struct merge_scratch *scratch = merge->scratch;
	uint32_t count = merge->from->stacks.count, deepest = 0;
	uint32_t *depths = merge->rows;

	depths[0] = 0;
	for (uint32_t id = 1; id <= count; id++) {
		depths[id] = depths[id] ? depths[profile_stack(merge->from, id)->caller] + 1 : 0;
		deepest = depths[id] > deepest ? depths[id] : deepest;
	}
	scratch->by_depth.count = 0;
	if (!vector_reserve(&scratch->pending, deepest + 2) ||
	    !vector_reserve(&scratch->by_depth, count + 1)) {
		merge->failed = true;
		return;
	}

	uint32_t *starts = memset(scratch->pending.items, 0, (deepest + 2) * sizeof(uint32_t));
	for (uint32_t id = 1; id <= count; id++)
		starts[depths[id] + 1] += depths[id] > 0;
	for (uint32_t depth = 1; depth <= deepest; depth++)
		starts[depth + 1] += starts[depth];
	scratch->by_depth.count = starts[deepest + 1];
	for (uint32_t id = 1; id <= count; id++)
		if (depths[id])
			scratch->by_depth.items[starts[depths[id]]++] = id;
}

static void take_stacks_of_rows(struct merge *merge)
{
	const uint32_t *ids = merge->scratch->by_depth.items;

	for (size_t left = merge->scratch->by_depth.count, count; left > 0 && !merge->failed;
	     left -= count, ids += count) {
		struct profile_stack stacks[INTERN_BATCH];

		count = left < INTERN_BATCH ? left : INTERN_BATCH;
		for (size_t i = 0; i < count; i++) {
			const struct profile_stack *stack = profile_stack(merge->from, ids[i]);

			stacks[i] = (struct profile_stack){ merge->stacks[stack->caller],
							    merge->locations[stack->location] };
		}
		intern_prefetch(&merge->to->stacks, stacks, count);
		for (size_t i = 0; i < count; i++) {
			const struct profile_stack *stack = profile_stack(merge->from, ids[i]);

			merge->stacks[ids[i]] =
				take_location(merge, merge->stacks[stack->caller], stack->location);
		}
	}
}

/*
 * The result of a long query is far larger than the CPU's caches. So like samples were summed into
 * rows, and each table is now searched in its turn, in batches.
 */
static void take_rows(struct merge *merge)
{
	const struct merged_row *rows = merge->scratch->rows.items;

	take_stacks_of_rows(merge);
	for (size_t left = merge->scratch->rows.count, count; left > 0 && !merge->failed;
	     left -= count, rows += count) {
		struct profile_key keys[INTERN_BATCH];
		uint32_t ids[INTERN_BATCH];

		count = left < INTERN_BATCH ? left : INTERN_BATCH;
		for (size_t i = 0; i < count; i++) {
			keys[i] = rows[i].key;
			keys[i].stack = merge->stacks[keys[i].stack];
		}
		intern_prefetch(&merge->to->keys, keys, count);
		for (size_t i = 0; i < count; i++) {
			ids[i] = intern_find(&merge->to->keys, &keys[i]);
			if (ids[i])
				__builtin_prefetch(&merge->to->values.items[ids[i] - 1]);
		}
		for (size_t i = 0; i < count; i++) {
			if (ids[i])
				profile_value_add(&merge->to->values.items[ids[i] - 1],
						  rows[i].value);
			else
				merge->failed |= !profile_count(merge->to, keys[i], rows[i].value);
		}
	}
}

static void take_samples(struct merge *merge, struct profile_key key, struct profile_value value)
{
	const struct selection *selection = &merge->merger->selection;
	int64_t time_ms = profile_time_of(merge->from, key.tick);

	if (!value.samples || (key.state ? !selection->waits : selection->only_waits) ||
	    time_ms < selection->since_ms || time_ms >= selection->until_ms)
		return;
	if (!merge->tasks[key.task])
		merge->tasks[key.task] = take_task(merge, key.task);
	key.task = merge->tasks[key.task];
	if (key.task == NOT_CHOSEN)
		return;

	if (key.tick != merge->from_tick) {
		merge->from_tick = key.tick;
		merge->to_tick = profile_tick_of(merge->to, time_ms);
	}
	key.tick = merge->to_tick;
	if (key.state == PROFILE_RUNNING)
		note_period(merge, value);
	if (merge->sums_rows) {
		add_row(merge, (struct merged_row){ key, value });
		return;
	}
	key.stack = selection->stacks ? take_stack(merge, key.stack) : 0;
	merge->failed |= !profile_count(merge->to, key, value);
}

static bool take_spans(struct merger *merger, const struct profile *from)
{
	const struct selection *selection = &merger->selection;

	for (size_t i = 0; i < from->spans.count; i++) {
		struct profile_span span = from->spans.items[i];

		if (span.end_ms <= selection->since_ms || span.start_ms >= selection->until_ms)
			continue;
		if (span.start_ms < selection->since_ms)
			span.start_ms = selection->since_ms;
		if (span.end_ms > selection->until_ms)
			span.end_ms = selection->until_ms;
		if (!profile_add_span(merger->profile, span))
			return false;
	}
	return true;
}

static bool prepare(struct merge *merge)
{
	const struct profile *from = merge->from;
	size_t numbers = 6 + (size_t)from->strings.count + 2 * from->locations.count +
			 2 * (size_t)from->stacks.count + from->tasks.count;
	if (!vector_reserve(&merge->scratch->numbers, numbers))
		return false;

	merge->strings = memset(merge->scratch->numbers.items, 0, numbers * sizeof(uint32_t));
	merge->locations = merge->strings + from->strings.count + 1;
	merge->stacks = merge->locations + from->locations.count + 1;
	merge->tasks = merge->stacks + from->stacks.count + 1;
	merge->rows = merge->tasks + from->tasks.count + 1;
	merge->used_locations = merge->rows + from->stacks.count + 1;
	merge->to_tick = profile_tick_of(merge->to, from->origin_ms);
	merge->scratch->rows.count = 0;
	return true;
}

static void take_gain(struct merge *merge, const struct profile_value *known, size_t known_count)
{
	const struct profile *from = merge->from;

	for (size_t i = 0; i < from->keys.count && !merge->failed; i++) {
		struct profile_value value = from->values.items[i];

		if (merge->scratch->rows.count && i + 2 * LOOK_AHEAD < from->keys.count) {
			uint32_t row = merge->rows[profile_key(from, i + LOOK_AHEAD)->stack];

			__builtin_prefetch(
				&merge->rows[profile_key(from, i + 2 * LOOK_AHEAD)->stack]);
			__builtin_prefetch(&merge->scratch->rows.items[row - !!row]);
		}
		if (i < known_count) {
			value.samples -= known[i].samples;
			value.weight_ns -= known[i].weight_ns;
		}
		take_samples(merge, *profile_key(from, i + 1), value);
	}
}

static bool halve_tick(void *context __attribute__((unused)), struct profile_key *key)
{
	key->tick /= 2;
	return true;
}

static bool limit_keys(struct merger *merger)
{
	const struct selection *selection = &merger->selection;
	struct profile *profile = merger->profile;
	bool is_whole = true;

	if (!selection->max_keys)
		return true;
	pthread_mutex_lock(&merger->stacks_lock);
	while (is_whole && profile->keys.count > selection->max_keys &&
	       profile_tick_of(profile, selection->until_ms - 1) > 0 &&
	       profile->tick_ms <= UINT32_MAX / 2) {
		profile->tick_ms *= 2;
		is_whole = profile_rekey(profile, halve_tick, NULL);
	}
	pthread_mutex_unlock(&merger->stacks_lock);
	return is_whole;
}

bool merger_add(struct merger *merger, const struct profile *from,
		const struct profile_value *known, size_t known_count)
{
	struct merge merge = { .merger = merger, .to = merger->profile, .from = from };

	pthread_mutex_lock(&merger->lock);
	merge.failed = !limit_keys(merger);
	merge.sums_rows = merger->selection.stacks && merge.to->tick_ms != from->tick_ms;
	if (!merge.sums_rows)
		pthread_mutex_lock(&merger->stacks_lock);
	merge.scratch = &merger->scratches[merger->free_scratch];
	merge.failed |= !prepare(&merge) || !take_spans(merger, from);
	take_gain(&merge, known, known_count);

	bool has_rows = !merge.failed && merge.scratch->rows.count;
	if (has_rows) {
		take_names_of_rows(&merge);
		sort_stacks_by_depth(&merge);
	}
	if (merge.sums_rows)
		pthread_mutex_lock(&merger->stacks_lock);

	/* Inlined calls get their names along with their stacks. */
	bool is_named = has_rows && !merge.has_inlined_calls;
	if (is_named) {
		merger->free_scratch ^= 1;
		pthread_mutex_unlock(&merger->lock);
	}
	if (has_rows)
		take_rows(&merge);
	pthread_mutex_unlock(&merger->stacks_lock);
	if (!is_named)
		pthread_mutex_unlock(&merger->lock);
	return !merge.failed;
}

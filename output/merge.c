/*
 * There are two ways to merge. While the result's ticks are the source's, few samples share a key,
 * and each is added in turn. Otherwise the source is one of many blocks, and the result may be far
 * larger than the CPU's caches. Samples that share a key are then summed into rows first, and each
 * of the result's tables is searched in batches, so that the waits for memory overlap.
 */
#include "output/merge.h"

#include <string.h>

#include "base/array.h"

#define NOT_CHOSEN UINT32_MAX /* Stands for a task that the selection leaves out. */
#define LOOK_AHEAD ((size_t)16)

/* What sets the result's locations apart. */
struct place {
	uint32_t binary;
	uint32_t build_id;
	uint32_t remedy;
	struct profile_frame frame;
};

/* One call of merger_add. Each take_ function returns a number in the result. */
struct merge {
	struct merger *merger;
	struct profile *to;
	const struct profile *from;
	const struct profile_value *known;
	size_t known_count;
	struct merge_scratch *scratch;
	/* These three are the last sample's. Most samples repeat them, which saves divisions. */
	uint32_t from_tick;
	uint32_t to_tick;
	uint64_t period_ns;
	bool failed;
};

void merger_init(struct merger *merger, struct profile *profile, struct selection selection)
{
	*merger = (struct merger){ .profile = profile,
				   .selection = selection,
				   .names_lock = PTHREAD_MUTEX_INITIALIZER,
				   .samples_lock = PTHREAD_MUTEX_INITIALIZER,
				   .shortest_period_ns = UINT64_MAX,
				   .places.key_size = sizeof(struct place) };
}

void merger_deinit(struct merger *merger)
{
	intern_deinit(&merger->places);
	vector_deinit(&merger->place_locations);
	for (size_t i = 0; i < ARRAY_LEN(merger->scratches); i++) {
		struct merge_scratch *scratch = &merger->scratches[i];

		stack_walk_release(&scratch->walk);
		vector_deinit(&scratch->strings);
		vector_deinit(&scratch->locations);
		vector_deinit(&scratch->tasks);
		vector_deinit(&scratch->stacks);
		vector_deinit(&scratch->rows);
		vector_deinit(&scratch->latest_rows);
		vector_deinit(&scratch->stack_is_used);
		vector_deinit(&scratch->location_is_used);
		vector_deinit(&scratch->depths);
		vector_deinit(&scratch->depth_starts);
		vector_deinit(&scratch->by_depth);
	}
}

void merger_clear(struct merger *merger)
{
	profile_clear(merger->profile);
	intern_clear(&merger->places);
	merger->place_locations.count = 0;
}

static uint32_t take_string(struct merge *merge, uint32_t id)
{
	uint32_t *taken = &merge->scratch->strings.items[id];

	if (!id || *taken)
		return *taken;

	/* Adding a string first makes it safe to show, which costs more than finding it. */
	const char *text = profile_string(merge->from, id);
	*taken = intern_find(&merge->to->strings, text) ?: profile_add_string(merge->to, text);
	merge->failed |= !*taken;
	return *taken;
}

static struct place place_of(struct merge *merge, const struct profile_location *location,
			     uint32_t frame_id)
{
	const struct profile_frame *from = profile_frame(merge->from, frame_id);
	struct place place = { .frame = { .name = take_string(merge, from->name),
					  .kind = from->kind } };

	/* A script's names repeat, as its lambdas' do, so the definition tells functions apart. */
	if (merge->merger->selection.lines || frame_is_language(from->kind)) {
		place.frame.file = take_string(merge, from->file);
		place.frame.start_line = from->start_line;
	}
	if (merge->merger->selection.lines)
		place.frame.line = from->line;
	place.binary = take_string(merge, location->binary);
	place.build_id = take_string(merge, location->build_id);
	place.remedy = take_string(merge, location->remedy);
	return place;
}

/* Returns the place's location, or 0 when memory runs out. */
static uint32_t take_place(struct merge *merge, struct place place)
{
	struct merger *merger = merge->merger;
	uint32_t number = intern_add(&merger->places, &place);

	if (number > merger->place_locations.count) {
		struct profile_location added = { .binary = place.binary,
						  .frame =
							  profile_add_frame(merge->to, place.frame),
						  .build_id = place.build_id,
						  .remedy = place.remedy };

		if (!vector_push(&merger->place_locations, profile_add_location(merge->to, added)))
			return 0;
	}
	return number ? merger->place_locations.items[number - 1] : 0;
}

static uint32_t take_task(struct merge *merge, uint32_t id)
{
	const struct selection *selection = &merge->merger->selection;
	struct profile_task task = *profile_task(merge->from, id);

	if (selection->choose && !selection->choose(selection->context, merge->from, &task))
		return NOT_CHOSEN;
	for (size_t i = 0; i < LABEL_COUNT; i++)
		task.labels[i] = take_string(merge, task.labels[i]);
	return profile_add_task(merge->to, task);
}

static void note_period(struct merge *merge, struct profile_value value)
{
	struct merger *merger = merge->merger;

	if (value.of[COLUMN_WEIGHT] != value.of[COLUMN_COUNT] * merge->period_ns)
		merge->period_ns = value.of[COLUMN_WEIGHT] / value.of[COLUMN_COUNT];

	uint64_t period_ns = merge->period_ns;
	if (period_ns < merger->shortest_period_ns)
		merger->shortest_period_ns = period_ns;
	if (period_ns > merger->longest_period_ns)
		merger->longest_period_ns = period_ns;
}

/*
 * Gives what the source's key has gained, with the result's tick and task. Returns false if that is
 * nothing, or is not selected.
 */
static inline __attribute__((always_inline)) bool select_row(struct merge *merge, uint32_t id,
							     struct merged_row *row)
{
	const struct selection *selection = &merge->merger->selection;
	struct profile_key key = *profile_key(merge->from, id);
	struct profile_value value = merge->from->values.items[id - 1];
	int64_t time_ms = profile_time_of(merge->from, key.tick);
	bool is_wait = key.state != PROFILE_RUNNING;

	if (id <= merge->known_count)
		for (enum profile_column column = 0; column < PROFILE_COLUMNS; column++)
			if (column_is_summed(column))
				value.of[column] -= merge->known[id - 1].of[column];
	if (profile_value_is_empty(value) ||
	    (is_wait ? !selection->waits : selection->only_waits) ||
	    time_ms < selection->since_ms || time_ms >= selection->until_ms)
		return false;

	uint32_t *task = &merge->scratch->tasks.items[key.task];
	if (!*task)
		*task = take_task(merge, key.task);
	merge->failed |= !*task;
	if (!*task || *task == NOT_CHOSEN)
		return false;
	if (key.tick != merge->from_tick) {
		merge->from_tick = key.tick;
		merge->to_tick = profile_tick_of(merge->to, time_ms);
	}
	if (!is_wait && value.of[COLUMN_COUNT])
		note_period(merge, value);
	key.tick = merge->to_tick;
	key.task = *task;
	*row = (struct merged_row){ key, value };
	return true;
}

/* Returns the stack that has the frame on top of `caller`. */
static uint32_t take_frame(void *context, uint32_t caller, const struct profile_stack *stack,
			   uint32_t frame)
{
	struct merge *merge = context;
	const struct profile_location *from = profile_location(merge->from, stack->location);
	uint32_t *innermost = &merge->scratch->locations.items[stack->location];
	bool is_innermost = frame == from->frame;
	uint32_t location = is_innermost && *innermost ?
				    *innermost :
				    take_place(merge, place_of(merge, from, frame));
	uint32_t taken = profile_add_stack(merge->to, caller, location);

	if (is_innermost)
		*innermost = location;
	merge->failed |= !taken;
	return taken;
}

/* Needs both locks. */
static void add_each_sample(struct merge *merge)
{
	struct stack_walk *walk = &merge->scratch->walk;
	struct merged_row row;

	*walk = (struct stack_walk){ merge->from, .step = take_frame, .context = merge,
				     .memos = walk->memos, .pending = walk->pending };
	walk->memos.count = 0;
	for (uint32_t id = 1; id <= merge->from->keys.count && !merge->failed; id++) {
		if (!select_row(merge, id, &row))
			continue;
		row.key.stack =
			merge->merger->selection.stacks ? stack_walk(walk, 0, row.key.stack) : 0;
		merge->failed |= walk->failed || !profile_count(merge->to, row.key, row.value);
	}
}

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
		if (!select_row(merge, id, &row))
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

			places[i] = place_of(merge, location, location->frame);
		}
		intern_prefetch(&merge->merger->places, places, count);
		for (size_t i = 0; i < count; i++)
			merge->scratch->locations.items[ids[i]] = take_place(merge, places[i]);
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
	struct profile *to = merge->to;

	for (size_t first = 1; first < scratch->rows.count && !merge->failed;
	     first += INTERN_BATCH) {
		const struct merged_row *rows = &scratch->rows.items[first];
		size_t count = batch_size(scratch->rows.count - first);
		struct profile_key keys[INTERN_BATCH];
		uint32_t ids[INTERN_BATCH];

		for (size_t i = 0; i < count; i++) {
			keys[i] = rows[i].key;
			keys[i].stack = scratch->stacks.items[keys[i].stack];
		}
		intern_prefetch(&to->keys, keys, count);
		for (size_t i = 0; i < count; i++) {
			ids[i] = intern_find(&to->keys, &keys[i]);
			if (ids[i])
				__builtin_prefetch(&to->values.items[ids[i] - 1]);
		}
		for (size_t i = 0; i < count; i++) {
			if (ids[i])
				profile_value_add(&to->values.items[ids[i] - 1], rows[i].value);
			else
				merge->failed |= !profile_count(to, keys[i], rows[i].value);
		}
	}
}

static bool add_spans(struct merger *merger, const struct profile *from)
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

static bool halve_tick(void *context __attribute__((unused)), struct profile_key *key)
{
	key->tick /= 2;
	return true;
}

/* Doubles the length of a tick until the keys are few enough, or one tick holds them all. */
static bool limit_keys(struct merger *merger)
{
	const struct selection *selection = &merger->selection;
	struct profile *profile = merger->profile;
	bool is_whole = true;

	if (!selection->max_keys)
		return true;
	pthread_mutex_lock(&merger->samples_lock);
	while (is_whole && profile->keys.count > selection->max_keys &&
	       profile_tick_of(profile, selection->until_ms - 1) > 0 &&
	       profile->tick_ms <= UINT32_MAX / 2) {
		profile->tick_ms *= 2;
		is_whole = profile_rekey(profile, halve_tick, NULL);
	}
	pthread_mutex_unlock(&merger->samples_lock);
	return is_whole;
}

/* A batch takes each location for one frame, as is so in every block. */
static bool suits_batches(const struct merger *merger, const struct profile *from)
{
	if (!merger->selection.stacks || merger->profile->tick_ms == from->tick_ms)
		return false;
	for (uint32_t id = 1; id <= from->frames.count; id++)
		if (profile_frame(from, id)->outer)
			return false;
	return true;
}

/* This and merge_in_batches are called with names_lock held, and let go of it. */
static void merge_in_turn(struct merge *merge)
{
	pthread_mutex_lock(&merge->merger->samples_lock);
	add_each_sample(merge);
	pthread_mutex_unlock(&merge->merger->samples_lock);
	pthread_mutex_unlock(&merge->merger->names_lock);
}

static void merge_in_batches(struct merge *merge)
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

bool merger_add(struct merger *merger, const struct profile *from,
		const struct profile_value *known, size_t known_count)
{
	pthread_mutex_lock(&merger->names_lock);

	struct merge_scratch *scratch = &merger->scratches[merger->free_scratch];
	struct merge merge = {
		merger, merger->profile, from, known, known_count, .scratch = scratch
	};

	merge.failed = !limit_keys(merger) || !add_spans(merger, from) ||
		       !vector_zero(&scratch->strings, from->strings.count + 1) ||
		       !vector_zero(&scratch->locations, from->locations.count + 1) ||
		       !vector_zero(&scratch->tasks, from->tasks.count + 1);
	merge.to_tick = profile_tick_of(merge.to, from->origin_ms);
	if (suits_batches(merger, from))
		merge_in_batches(&merge);
	else
		merge_in_turn(&merge);
	return !merge.failed;
}

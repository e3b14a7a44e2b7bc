#include "output/merge.h"

#include "base/array.h"
#include "output/merge/batches.h"
#include "output/merge/key_limit.h"
#include "output/stand_ins.h"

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
	merger->shortest_period_ns = UINT64_MAX;
	merger->longest_period_ns = 0;
	merger->has_joined_threads = false;
}

static uint32_t take_stack(struct merge *merge, uint32_t id)
{
	const struct selection *selection = &merge->merger->selection;

	if (selection->stand_ins)
		return stand_ins_stack(selection->stand_ins, id);
	return selection->stacks ? stack_walk(&merge->scratch->walk, 0, id) : 0;
}

/* Call it once for a source, with both locks, before its samples are added in turn. */
static void prepare_stacks(struct merge *merge)
{
	struct stand_ins *stand_ins = merge->merger->selection.stand_ins;
	struct stack_walk *walk = &merge->scratch->walk;

	*walk = (struct stack_walk){ merge->from, .step = merge_take_frame, .context = merge,
				     .memos = walk->memos, .pending = walk->pending };
	walk->memos.count = 0;
	merge->failed |= stand_ins && !stand_ins_prepare(stand_ins, merge->from, merge->to);
}

/* Needs both locks. A run of samples that share a key is added as one row. */
static void add_each_sample(struct merge *merge, bool is_summed)
{
	const struct row_sink *sink = merge->merger->selection.sink;
	const struct profile *from = merge->from;
	struct merged_row rows[INTERN_BATCH], row;
	uint32_t from_stack = 0, to_stack = 0;
	size_t count = 0;

	for (uint32_t id = 1; id <= from->keys.count && !merge->failed; id++) {
		if (!merge_select_row(merge, id, &row))
			continue;
		if (row.key.stack != from_stack) {
			from_stack = row.key.stack;
			to_stack = take_stack(merge, from_stack);
			merge->failed |= merge->scratch->walk.failed;
		}
		row.key.stack = to_stack;
		if (sink) {
			merge->failed |= !sink->take(sink->context, row,
						     profile_time_of(from, merge->from_tick),
						     is_summed ? 0 : from->tick_ms);
		} else if (count && memcmp(&rows[count - 1].key, &row.key, sizeof(row.key)) == 0) {
			profile_value_add(&rows[count - 1].value, row.value);
		} else {
			rows[count++] = row;
		}
		if (count == INTERN_BATCH) {
			merge_add_rows(merge, rows, count);
			count = 0;
		}
	}
	merge_add_rows(merge, rows, count);
}

static bool add_span(struct merger *merger, struct profile_span span)
{
	const struct selection *selection = &merger->selection;

	if (span.end_ms <= selection->since_ms || span.start_ms >= selection->until_ms)
		return true;
	if (selection->sink)
		return vector_push(&merger->profile->spans, span);
	if (span.start_ms < selection->since_ms)
		span.start_ms = selection->since_ms;
	if (span.end_ms > selection->until_ms)
		span.end_ms = selection->until_ms;
	return profile_add_span(merger->profile, span);
}

static void forget_last_tick(struct merge *merge)
{
	merge->from_tick = 0;
	merge->to_tick = profile_tick_of(merge->to, merge->from->origin_ms);
}

static void forget_tasks(struct merge *merge)
{
	merge->failed |= !vector_zero(&merge->scratch->tasks, merge->from->tasks.count + 1);
}

/* Needs names_lock. */
static struct merge begin_merge(struct merger *merger, const struct profile *from)
{
	struct merge_scratch *scratch = &merger->scratches[merger->free_scratch];
	struct merge merge = { merger, merger->profile, from, .scratch = scratch };

	if (merger->selection.max_keys) {
		pthread_mutex_lock(&merger->samples_lock);
		merge.failed = !merger_limit_keys(merger);
		pthread_mutex_unlock(&merger->samples_lock);
	}
	for (size_t i = 0; i < from->spans.count; i++)
		merge.failed |= !add_span(merger, from->spans.items[i]);
	merge.failed |= !vector_zero(&scratch->strings, from->strings.count + 1) ||
			!vector_zero(&scratch->locations, from->locations.count + 1);
	forget_last_tick(&merge);
	forget_tasks(&merge);
	return merge;
}

bool merger_add(struct merger *merger, const struct profile *from,
		const struct profile_value *known, size_t known_count)
{
	pthread_mutex_lock(&merger->names_lock);

	struct merge merge = begin_merge(merger, from);
	merge.known = known;
	merge.known_count = known_count;
	if (merge_suits_batches(&merge)) {
		merge_in_batches(&merge);
		return !merge.failed;
	}

	pthread_mutex_lock(&merger->samples_lock);
	prepare_stacks(&merge);
	add_each_sample(&merge, false);
	pthread_mutex_unlock(&merger->samples_lock);
	pthread_mutex_unlock(&merger->names_lock);
	return !merge.failed;
}

bool merger_add_parts(struct merger *merger, const struct profile *from, part_reader *read_part,
		      void *context)
{
	struct merge merge = begin_merge(merger, from);

	prepare_stacks(&merge);
	for (bool is_summed; !merge.failed && read_part(context, &is_summed);) {
		bool had_joined_threads = merger->has_joined_threads;

		forget_last_tick(&merge);
		add_each_sample(&merge, is_summed);
		merge.failed |= !merger_limit_keys(merger);
		if (merger->has_joined_threads != had_joined_threads)
			forget_tasks(&merge);
	}
	return !merge.failed;
}

bool merger_finish(struct merger *merger)
{
	return merger_limit_keys(merger);
}

#include "output/merge.h"

#include "output/merge/batches.h"
#include "output/merge/key_limit.h"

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
	vector_deinit(&merger->joined_tasks);
	while (merger->spare_count)
		merge_scratch_deinit(&merger->spare_scratches[--merger->spare_count]);
}

void merger_clear(struct merger *merger)
{
	profile_clear(merger->profile);
	intern_clear(&merger->places);
	merger->place_locations.count = merger->joined_tasks.count = 0;
	merger->shortest_period_ns = UINT64_MAX;
	merger->longest_period_ns = 0;
}

uint32_t merger_tick_ms(struct merger *merger)
{
	pthread_mutex_lock(&merger->names_lock);

	uint32_t tick_ms = merger->profile->tick_ms;
	pthread_mutex_unlock(&merger->names_lock);
	return tick_ms;
}

static void add_each_sample(struct merge *merge)
{
	struct merger *merger = merge->merger;
	struct stack_walk *walk = &merge->scratch.walk;
	struct merged_row row;

	*walk = (struct stack_walk){ merge->from, .step = merge_take_frame, .context = merge,
				     .memos = walk->memos, .pending = walk->pending };
	walk->memos.count = 0;
	pthread_mutex_lock(&merger->names_lock);
	pthread_mutex_lock(&merger->samples_lock);
	merge->holds_names_lock = true;
	for (uint32_t id = 1; id <= merge->from->keys.count && !merge->failed; id++) {
		if (!merge_select_row(merge, id, &row))
			continue;
		row.key.stack = merger->selection.stacks ? stack_walk(walk, 0, row.key.stack) : 0;
		merger_update_key(merger, merge->tick_ms, &row.key);
		merge->failed |= walk->failed || !profile_count(merge->to, row.key, row.value);
	}
	merge->failed |= !merger_limit_keys(merger);
	pthread_mutex_unlock(&merger->samples_lock);
	pthread_mutex_unlock(&merger->names_lock);
}

static bool suits_batches(const struct merge *merge)
{
	const struct selection *selection = &merge->merger->selection;
	const struct profile *from = merge->from;

	/* Where the ticks stay as they are, blocks are being made, and their order must stay too.
	 */
	if (merge->tick_ms == from->tick_ms && !selection->choose && !selection->sink &&
	    !selection->stand_ins)
		return false;
	for (uint32_t id = 1; id <= from->frames.count; id++)
		if (profile_frame(from, id)->outer)
			return false;
	return true;
}

bool merger_add(struct merger *merger, const struct profile *from,
		const struct profile_value *known, size_t known_count)
{
	struct merge merge;

	merge_begin(&merge, merger, from);
	merge.known = known;
	merge.known_count = known_count;
	if (suits_batches(&merge))
		merge_in_batches(&merge, SAMPLES_BY_TIME);
	else
		add_each_sample(&merge);
	return merge_end(&merge);
}

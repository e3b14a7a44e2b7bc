/*
 * One source on its way into a merger's profile.
 *
 * Each merge_take_ function is given a number in the source, and returns one in the result.
 */
#pragma once

#include "output/merge.h"

#define NOT_CHOSEN UINT32_MAX /* Stands for a task that the selection leaves out. */

/* What sets the result's locations apart. */
struct place {
	uint32_t binary;
	uint32_t build_id;
	uint32_t remedy;
	struct profile_frame frame;
};

struct merge {
	struct merger *merger;
	struct profile *to;
	const struct profile *from;
	const struct profile_value *known;
	size_t known_count;
	struct merge_scratch scratch;
	uint32_t tick_ms; /* The result's, when the merge began. Its rows have such ticks. */
	/* These three are the last sample's. Most samples repeat them, which saves divisions. */
	int64_t time_ms;
	uint32_t to_tick;
	uint64_t period_ns;
	uint64_t shortest_period_ns;
	uint64_t longest_period_ns;
	bool holds_names_lock;
	bool failed;
};

/* Adds the source's spans. Until the end, only the source's samples and tick may change. */
void merge_begin(struct merge *merge, struct merger *merger, const struct profile *from);
/* Returns false if memory ran out, or the selection's sink or stand-ins ended the merge. */
bool merge_end(struct merge *merge);
void merge_scratch_deinit(struct merge_scratch *scratch);

/* These three need names_lock, and the last samples_lock too. */
struct place merge_place_of(struct merge *merge, const struct profile_location *location,
			    uint32_t frame_id);
/* Returns the place's location, or 0 when memory runs out. */
uint32_t merge_take_place(struct merge *merge, struct place place);
/* Serves as a stack_step. Returns the stack that has the frame on top of `caller`. */
uint32_t merge_take_frame(void *merge, uint32_t caller, const struct profile_stack *stack,
			  uint32_t frame);

/* Returns NOT_CHOSEN for a task that is left out. */
uint32_t merge_take_task(struct merge *merge, uint32_t id);

static inline bool selection_takes_state(const struct selection *selection, bool is_wait)
{
	return is_wait ? selection->waits : !selection->only_waits;
}

/* Whether the selection takes such samples of a task of the source. It is asked once a task. */
static inline bool merge_takes_task(struct merge *merge, uint32_t id, bool is_wait)
{
	uint32_t *task = &merge->scratch.tasks.items[id];

	if (!selection_takes_state(&merge->merger->selection, is_wait))
		return false;
	if (!*task)
		*task = merge_take_task(merge, id);
	return *task != NOT_CHOSEN;
}

static inline void note_period(struct merge *merge, struct profile_value value)
{
	if (value.of[COLUMN_WEIGHT] != value.of[COLUMN_COUNT] * merge->period_ns)
		merge->period_ns = value.of[COLUMN_WEIGHT] / value.of[COLUMN_COUNT];
	if (merge->period_ns < merge->shortest_period_ns)
		merge->shortest_period_ns = merge->period_ns;
	if (merge->period_ns > merge->longest_period_ns)
		merge->longest_period_ns = merge->period_ns;
}

/*
 * Gives what the source's key has gained, with the result's tick and task. Returns false if that is
 * nothing, or is not selected.
 */
static inline __attribute__((always_inline)) bool merge_select_row(struct merge *merge, uint32_t id,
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
	if (profile_value_is_empty(value) || time_ms < selection->since_ms ||
	    time_ms >= selection->until_ms || !merge_takes_task(merge, key.task, is_wait))
		return false;
	if (time_ms != merge->time_ms) {
		merge->time_ms = time_ms;
		merge->to_tick = tick_of(merge->to->origin_ms, merge->tick_ms, time_ms);
	}
	if (!is_wait && value.of[COLUMN_COUNT])
		note_period(merge, value);
	key.tick = merge->to_tick;
	key.task = merge->scratch.tasks.items[key.task];
	*row = (struct merged_row){ key, value };
	return true;
}

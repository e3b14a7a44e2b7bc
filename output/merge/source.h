/*
 * One source on its way into a merger's profile. Only the merger's own files use this.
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
	struct merge_scratch *scratch;
	/* These three are the last sample's. Most samples repeat them, which saves divisions. */
	uint32_t from_tick;
	uint32_t to_tick;
	uint64_t period_ns;
	bool failed;
};

struct place merge_place_of(struct merge *merge, const struct profile_location *location,
			    uint32_t frame_id);
/* Returns the place's location, or 0 when memory runs out. */
uint32_t merge_take_place(struct merge *merge, struct place place);
/* Returns NOT_CHOSEN for a task that is left out. */
uint32_t merge_take_task(struct merge *merge, uint32_t id);
/* Serves as a stack_step. Returns the stack that has the frame on top of `caller`. */
uint32_t merge_take_frame(void *merge, uint32_t caller, const struct profile_stack *stack,
			  uint32_t frame);
/* Adds at most INTERN_BATCH rows, all of whose numbers are the result's. */
void merge_add_rows(struct merge *merge, const struct merged_row *rows, size_t count);

static inline void note_period(struct merge *merge, struct profile_value value)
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
	if (profile_value_is_empty(value) ||
	    (is_wait ? !selection->waits : selection->only_waits) ||
	    time_ms < selection->since_ms || time_ms >= selection->until_ms)
		return false;

	uint32_t *task = &merge->scratch->tasks.items[key.task];
	if (!*task)
		*task = merge_take_task(merge, key.task);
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

/*
 * Adds chosen samples of one profile to another, with only the names that they need.
 *
 * Addresses are left behind: each frame, inlined or not, becomes one location, and stacks that
 * pass through the same functions become one.
 */
#pragma once

#include <pthread.h>

#include "output/stack_walk.h"
#include "output/wait_spread.h"

struct stand_ins;

/* Summed samples. */
struct merged_row {
	struct profile_key key;
	struct profile_value value;
};

/* Takes a merger's rows, for one who adds them up in another way. */
struct row_sink {
	/*
	 * The row's task and stack are the result's, and its tick is the source's. `is_summed`
	 * tells that it is a sum over many of a block's ticks. Returns false to end the merge.
	 */
	bool (*take)(void *context, const struct profile *from, struct merged_row row,
		     bool is_summed);
	void *context;
};

struct selection {
	int64_t since_ms;
	int64_t until_ms; /* Not included. */
	bool stacks;
	bool lines;
	bool waits;
	bool only_waits;
	/* A reader of blocks gives each long wait to the steps of `wait_grid` that it covers. */
	bool spreads_waits;
	struct time_grid wait_grid;
	int64_t wait_horizon_ms; /* It looks for such waits this far past the range. */
	/* If not zero, ticks grow longer while there are more keys than this. */
	uint32_t max_keys;
	bool may_join_threads; /* If one tick has more than that, threads lose their names. */
	/* These two are only for sources in which each location is one frame, such as blocks. */
	struct stand_ins *stand_ins; /* If set, they take the place of the stacks. */
	/* If set, the profile gets no keys, and spans are neither cut to the range nor joined. */
	const struct row_sink *sink;
	/* Returns whether to take the task, and may clear labels. NULL takes all. */
	bool (*choose)(void *context, const struct profile *from, struct profile_task *task);
	void *context;
};

#define SELECT_ALL \
	((struct selection){ INT64_MIN, INT64_MAX, .stacks = true, .lines = true, .waits = true })

/* Whether something that is stored for this time can add to the selection. */
static inline bool selection_needs(const struct selection *selection, int64_t start_ms,
				   int64_t end_ms)
{
	return end_ms > selection->since_ms &&
	       start_ms - selection->wait_horizon_ms < selection->until_ms;
}

/* Call it on stored rows before they are merged. Returns false when memory runs out. */
static inline bool selection_spread_waits(const struct selection *selection, struct profile *stored)
{
	return !selection->spreads_waits ||
	       profile_spread_waits(stored, selection->since_ms, selection->until_ms,
				    selection->wait_grid);
}

/* The memory in which one source is merged. It is kept for a later one. */
struct merge_scratch {
	/* For each number in the source, its number in the result; or 0 until that is known. */
	VECTOR(uint32_t) strings, tasks, stacks;
	VECTOR(uint32_t) locations; /* The same, for the innermost frame of each. */
	struct stack_walk walk;

	/* The rest is for batches. */
	VECTOR(struct merged_row) rows; /* Row 0 is a blank, which matches no sample. */
	VECTOR(uint32_t) latest_rows; /* Where a sample looks for a row to be added to. */
	/* Those of the source that the rows need and the result lacks. Callers come first. */
	VECTOR(uint32_t) new_stacks, new_locations;
};

/* A thread that needs both locks takes names_lock first. */
struct merger {
	struct profile *profile;
	struct selection selection;

	/* Guards the profile's stacks, keys and values. */
	pthread_mutex_t samples_lock;
	/* Guards the rest of the profile, the calls of selection.choose, and the fields below. */
	pthread_mutex_t names_lock;
	/* The shortest and longest time that one of the samples taken stands for. */
	uint64_t shortest_period_ns;
	uint64_t longest_period_ns;
	struct intern_table places;
	VECTOR(uint32_t) place_locations; /* For each place, its location in the profile. */
	struct merge_scratch spare_scratches[2];
	size_t spare_count;

	/*
	 * Empty until threads are joined. Then, for each task that there was, the same with no
	 * thread. Changing this or the profile's tick_ms takes both locks.
	 */
	VECTOR(uint32_t) joined_tasks;
};

/* Borrows the profile, which may hold samples already. */
void merger_init(struct merger *merger, struct profile *profile, struct selection selection);
void merger_deinit(struct merger *merger);
/* Empties the profile too. */
void merger_clear(struct merger *merger);

/*
 * Takes what `from` has gained since its first `known_count` values were `known`. Returns false
 * when memory runs out. Several threads may call it.
 */
bool merger_add(struct merger *merger, const struct profile *from,
		const struct profile_value *known, size_t known_count);
/* The present length of the profile's ticks, while other threads may be adding. */
uint32_t merger_tick_ms(struct merger *merger);

static inline bool merger_has_joined_threads(const struct merger *merger)
{
	return merger->joined_tasks.count > 0;
}

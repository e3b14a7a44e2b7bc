/* The planner's answer is a plain scan's, over random stores, ranges and filters. */
#include <stdatomic.h>

#include "base/clock.h"
#include "output/narrow.h"
#include "tests/unit/support/random.h"
#include "tests/unit/support/random_history.h"
#include "tests/unit/support/roll_up.h"
#include "tests/unit/support/unit.h"

enum {
	QUESTIONS = 200,
	LEVELS = 5,
};

static const struct history_case {
	const char *name;
	uint64_t seed;
	bool is_restless;
	uint32_t max_rows; /* A small one makes the builder put its rows aside. */
} histories[] = {
	{ "steady sampling", .seed = 1 },
	{ "pauses, and a clock that is set back", 2, true, 50 },
};

/* Counts the use of each level, so that the test cannot pass by scanning. */
struct watcher {
	struct store store;
	const struct store *real;
	atomic_uint opened[LEVELS];
};

static int open_and_count(void *context, size_t index)
{
	struct watcher *watcher = context;
	const struct store *store = watcher->real;

	if (index >= store->segments.count) {
		int64_t step_ms = store->rollups.items[index - store->segments.count].step_ms;

		watcher->opened[(step_ms > 60000) + (step_ms >= HOUR_MS) + (step_ms > HOUR_MS) +
				(step_ms > 6 * HOUR_MS)]++;
	}
	return store_open_file(store, index);
}

/* A whole second, as a user's times are, and often at the edge of a rollup or of its steps. */
static int64_t some_time(struct random_history *history, int64_t from_ms, int64_t until_ms)
{
	static const int64_t grains_ms[] = { 1000, 1000, 60000, HOUR_MS / 4, HOUR_MS };
	int64_t time_ms = from_ms + random_below(&history->random, until_ms - from_ms);

	return time_ms - time_ms % grains_ms[random_below(&history->random, ARRAY_LEN(grains_ms))];
}

static struct question some_question(struct random_history *history,
				     const struct narrowing *narrowing)
{
	static const uint32_t ticks_seconds[] = { 0, 0, 0, 30, 120, 900, 3600, 3 * 3600, 86400 };
	static const int64_t zones_ms[] = { 0, 0, HOUR_MS, 23 * HOUR_MS / 4 };
	uint64_t *random = &history->random;
	bool is_long = random_below(random, 3) == 0;
	int64_t since_ms = some_time(history, history->start_ms - HOUR_MS,
				     is_long ? MIDNIGHT_MS : history->end_ms);
	int64_t until_ms = is_long ? some_time(history, MIDNIGHT_MS + 24 * HOUR_MS,
					       history->end_ms + 2 * HOUR_MS) :
				     some_time(history, since_ms + HOUR_MS, since_ms + 9 * HOUR_MS);
	struct question question = {
		{ since_ms, until_ms, .stacks = random_below(random, 2),
		  .lines = random_below(random, 2), .waits = random_below(random, 2) },
		.pids = random_below(random, 2) ? UINT32_MAX : random_below(random, 32),
		.keeps_threads = random_below(random, 2),
		.tick_ms = ticks_seconds[random_below(random, ARRAY_LEN(ticks_seconds))] * 1000,
	};
	struct selection *selection = &question.selection;

	if (question.tick_ms)
		question.origin_ms = since_ms - (since_ms + zones_ms[random_below(random, 4)]) %
							question.tick_ms;
	if (selection->waits) {
		selection->only_waits = random_below(random, 2);
		selection->spreads_waits = true;
		selection->wait_horizon_ms = HOUR_MS;
		selection->wait_grid = (struct time_grid){ question.origin_ms, question.tick_ms };
	}
	if (selection->stacks && random_below(random, 4) == 0) {
		question.narrowing = narrowing;
		question.uses_stand_ins = true;
	} else if (selection->stacks && question.tick_ms) {
		selection->max_keys = random_below(random, 1500);
		selection->may_join_threads = random_below(random, 2);
	}
	return question;
}

static void remove_some_rollups(struct random_history *history)
{
	struct store *store = &history->writer.store;

	for (size_t i = 0; i < store->rollups.count; i++)
		if (random_below(&history->random, 3) == 0)
			store_writer_remove_rollup(&history->writer, &store->rollups.items[i]);
}

static void check_history(void **state)
{
	const struct history_case *want = *state;
	SCOPED(random_history) struct random_history history;
	SCOPED(rollup_keeper) struct rollup_keeper keeper = { .writer = &history.writer };
	struct narrowing narrowing = { 0 };
	unsigned joined = 0, rate_changes = 0;

	random_history_init(&history, want->seed, MIDNIGHT_MS - 2 * HOUR_MS - 123456, 29 * HOUR_MS,
			    want->is_restless);
	assert_true(roll_up_with(&keeper, history.end_ms, 0, want->max_rows) > 0);
	assert_int_equal(pattern_new("f[12]", &narrowing.focus, NULL), 0);
	assert_int_equal(pattern_new("f[25]", &narrowing.ignore, NULL), 0);

	struct watcher watcher = { .real = &history.writer.store };
	for (unsigned i = 0; i < QUESTIONS; i++) {
		/* For a time some are missing. Those are then made again, with the others at hand.
		 */
		if (i == QUESTIONS / 3)
			remove_some_rollups(&history);
		if (i == QUESTIONS / 2)
			assert_true(roll_up_with(&keeper, history.end_ms, 0, want->max_rows) > 0);
		watcher.store = history.writer.store;
		watcher.store.open_file = open_and_count;
		watcher.store.context = &watcher;

		struct question question = some_question(&history, &narrowing);
		struct answer answer = assert_planned_as_scanned(&watcher.store, &question);

		assert_int_equal(answer.flawed_segments, 0);
		joined += answer.has_joined_threads;
		rate_changes += answer.shortest_period_ns < answer.longest_period_ns;
	}
	for (size_t level = 0; level < LEVELS; level++)
		assert_true(watcher.opened[level] > 0);
	assert_true(joined > 0);
	assert_in_range(rate_changes, 1, QUESTIONS - 1);
	pattern_free(narrowing.focus);
	pattern_free(narrowing.ignore);
}

int main(void)
{
	return RUN_TABLE(histories, check_history);
}

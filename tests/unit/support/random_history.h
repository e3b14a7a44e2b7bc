/* A store of made-up history, and a digest of what a query gets from it. */
#pragma once

#include "base/clock.h"
#include "output/history/planner.h"
#include "output/history/store_writer.h"

#define MIDNIGHT_MS (INT64_C(20000) * 24 * HOUR_MS) /* In UTC. */

struct random_history {
	char path[32];
	struct store_writer writer;
	uint64_t random;
	int64_t start_ms;
	int64_t end_ms; /* Of the closed segments. An open one follows. */
};

/*
 * Its blocks have waits of up to two hours, lost samples, lines and two rates. If it is `restless`,
 * sampling also pauses and the clock is set back.
 */
void random_history_init(struct random_history *history, uint64_t seed, int64_t start_ms,
			 int64_t length_ms, bool is_restless);
/* Removes the store. */
void random_history_release(struct random_history *history);

struct question {
	struct selection selection; /* Without `choose`. */
	uint32_t pids; /* A bit for each process that is wanted. */
	bool keeps_threads;
	int64_t origin_ms;
	uint32_t tick_ms;
	const struct narrowing *narrowing; /* If set, the answer is narrowed, and has no stacks. */
	bool uses_stand_ins;
};

/* No field depends on the order of the rows, or on the numbers that names were given. */
struct answer {
	uint64_t rows_hash;
	uint64_t samples;
	uint64_t spans_hash;
	uint64_t lost;
	uint64_t shortest_period_ns;
	uint64_t longest_period_ns;
	uint64_t tick_ms;
	uint64_t has_joined_threads;
	uint64_t asked_tasks; /* A bit for each task that the filter has seen. */
	uint64_t flawed_segments;
};

typedef int store_reader(const struct store *store, struct merger *merger, struct scan scan);

struct answer answer_question(const struct store *store, store_reader *read,
			      const struct question *question);
/* Asserts that the planner's answer is a scan's, and returns it. */
struct answer assert_planned_as_scanned(const struct store *store, const struct question *question);

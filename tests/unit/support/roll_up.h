#pragma once

#include "base/scoped.h"
#include "output/history/rollup/keeper.h"

/*
 * Does a round of the daemon's work on rollups, in this process. `max_rows` replaces a job's own
 * limit, unless it is 0. Returns how many rollups were written.
 */
static inline unsigned roll_up_with(struct rollup_keeper *keeper, int64_t horizon_ms,
				    int64_t now_ms, uint32_t max_rows)
{
	unsigned written = 0;

	rollup_keeper_begin_round(keeper, horizon_ms);
	for (struct rollup_job job; rollup_keeper_next_job(keeper, now_ms, &job);) {
		job.limits.max_rows = max_rows ?: job.limits.max_rows;

		enum rollup_outcome outcome = rollup_job_run(&job);
		rollup_job_release(&job);
		rollup_keeper_end_job(keeper, now_ms, outcome);
		written += outcome == ROLLUP_WRITTEN;
	}
	return written;
}

/* As a daemon that has just started does it. */
static inline unsigned roll_up(struct store_writer *writer, int64_t horizon_ms)
{
	SCOPED(rollup_keeper) struct rollup_keeper keeper = { .writer = writer };

	return roll_up_with(&keeper, horizon_ms, 0, 0);
}

/*
 * Keeps a store's rollups as the schedule wants them, by giving out one job at a time. It parses
 * nothing in a file. Its times are those of any clock that does not jump.
 */
#pragma once

#include "base/hash_map.h"
#include "output/history/rollup/job.h"
#include "output/history/rollup/room.h"

/* Set the first field. */
struct rollup_keeper {
	struct store_writer *writer; /* Borrowed. */

	struct rollup_schedule schedule;
	bool is_in_round;
	size_t next; /* In the schedule. */
	int64_t horizon_ms;
	bool has_met[SHORTAGE_COUNT]; /* For each kind: whether it has ever kept a rollup out. */
	/*
	 * A rollup's size is known only once it is made. So when one turns out not to fit, no other
	 * of its level is tried in scarce room until this time, or until max_size is raised.
	 */
	int64_t cramped_until_ms[ROLLUP_LEVEL_COUNT];
	uint64_t max_bytes; /* max_size when the round began, to notice that it has been raised. */
	struct rollup_room job_room;
	int64_t job_start_ms;
	uint64_t job_stamp; /* Of the segments that the job was given. */
	/* From the state of a rollup and its segments, to when it is next worth a job. */
	struct hash_map due_ms, earlier_due_ms;
};

void rollup_keeper_release(struct rollup_keeper *keeper);

/* Starts a round over all rollups of the history before `horizon_ms`. No job may be out. */
void rollup_keeper_begin_round(struct rollup_keeper *keeper, int64_t horizon_ms);
/*
 * Opens the round's next job, which the caller releases. Returns false when the round is over; it
 * has then removed the rollups that are not wanted.
 */
bool rollup_keeper_next_job(struct rollup_keeper *keeper, int64_t now_ms, struct rollup_job *job);
/* Call it once the job can write no more. */
void rollup_keeper_end_job(struct rollup_keeper *keeper, int64_t now_ms,
			   enum rollup_outcome outcome);

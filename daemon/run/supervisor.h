/*
 * Keeps a worker running. One that dies or hangs is replaced, the samples that it held are counted
 * as lost, and the file that it was reading is set aside.
 */
#pragma once

#include "daemon/run/worker.h"
#include "daemon/sandbox/set_aside.h"

/*
 * Takes a worker's block, of which nothing has been checked. Returns whether it was kept; if not,
 * its samples are reported as lost in a later one.
 */
typedef bool block_handler(void *context, const uint8_t *block, size_t size);

struct supervisor {
	/* The caller sets these. Changes to the plan reach the next worker. */
	struct worker_plan plan;
	struct sampler *sampler; /* Borrowed. */
	block_handler *handle_block; /* Only for a plan that has no `answer`. */
	void *context;
	uint64_t resumes_from_ns; /* As in worker_start, for the next worker only. */

	/* The caller may read these. */
	struct ledger ledger;
	uint64_t lost_in_store;
	uint64_t unstored_verdicts[VERDICT_COUNT]; /* What the ledger counts of those. */
	unsigned restarts;
	struct set_aside set_aside;
	struct worker_watch *watch;
	struct child worker; /* Its PID is zero between two workers. */
	struct child opener;

	enum worker_news last_news;
	struct error refusal; /* Why the last worker could not start; or "". */
	VECTOR(uint8_t) block;
	int saved_blocks_fd;
	uint64_t saved_blocks_bytes;
	struct ledger saved_ledger; /* As of the last block that there was room to save. */
	uint64_t next_spawn_ns;
};

/* Set the first fields and zero the rest to begin. Returns once sampling is on. */
int supervisor_start(struct supervisor *supervisor, struct error *err);
void supervisor_deinit(struct supervisor *supervisor);

/* Call `tend` when the descriptor, which may be -1, is readable, and when the time is up. */
int supervisor_fd(const struct supervisor *supervisor);
int supervisor_timeout_ms(const struct supervisor *supervisor);
void supervisor_tend(struct supervisor *supervisor);

/*
 * Ends the sampling now, and returns when all of it has been handled. `start` may follow, or
 * question_ask, which has the worker call the plan's `answer`.
 */
int supervisor_stop(struct supervisor *supervisor, struct error *err);
/* The same, but the sampler's held timers go on, and the worker of the next `start` resumes. */
int supervisor_hand_over(struct supervisor *supervisor, struct error *err);

/*
 * Checks one rollup, and makes it anew if it is missing, damaged or out of date. Its files are
 * opened beforehand, so that it can run in a confined process.
 */
#pragma once

#include "output/history/rollup/builder.h"

/* Each also serves as the exit status of a process. */
enum rollup_outcome {
	ROLLUP_WAS_SOUND,
	ROLLUP_FAILED, /* Another try may do better. */
	ROLLUP_WRITTEN,
	/* After these two it is no use to try again while its segments are the same. */
	ROLLUP_HAS_FLAWS,
	ROLLUP_TOO_LARGE,
	ROLLUP_OUTCOME_COUNT,
};

struct rollup_job {
	struct store_rollup rollup;
	struct rollup_limits limits;
	struct store inputs; /* Only the files of the rollup's time. */
	VECTOR(int) fds; /* For each of those, and then for the output. */
};

/*
 * Set the first two fields. Takes over `output_fd`. Returns 0 or -errno, and needs its release
 * either way.
 */
int rollup_job_open(struct rollup_job *job, const struct store *store, int output_fd);
void rollup_job_release(struct rollup_job *job);

enum rollup_outcome rollup_job_run(struct rollup_job *job);

/*
 * The worker's look at the threads that are asleep, whose waits are in no ring yet: at the end of a
 * run, and for `top` before each block.
 */
#pragma once

#include "daemon/capture/feed.h"
#include "daemon/pipeline/pipeline.h"
#include "daemon/run/open_waits.h"

/* Set the first six fields, which are borrowed, and zero the rest. */
struct sleeper_reader {
	struct feed *feed;
	const struct sampler *sampler;
	struct pipeline *pipeline;
	struct activity *activity;
	sample_handler *handle;
	void *context;

	/* Threads whose last wait is in the opener's record of them, and not in the ring's. */
	struct hash_map last_sleepers;
	struct open_waits open_waits;
	/* The last sleeper's process that was searched for an interpreter. */
	uint32_t searched_pid;
	bool has_found_runtime;
	bool has_searched;
	unsigned slow_looks;
};

/* Both hand over all that the rings hold, and then the waits that have not ended. */

/* Returns the time up to which that is. The block that it is for began at `since_ns`. */
uint64_t sleeper_reader_look(struct sleeper_reader *reader, uint64_t since_ns);
void sleeper_reader_finish(struct sleeper_reader *reader, uint64_t stop_ns);

/* The worker's end of a capture: samples, and the side band. It lasts as long as the process. */
#pragma once

#include <poll.h>

#include "daemon/capture/cpu_events.h"
#include "daemon/capture/sampler.h"

enum {
	MAX_FEED_WAITS = 1 + MAX_RINGS
};

struct feed {
	struct sampler *sampler;
	const struct capture_link *opener;
	struct cpu_events *events;
	uint64_t started_ns; /* From when it has sampled. */
	uint64_t read_by_ns; /* When the capture needs a read, even if nothing wakes the worker. */
	uint64_t throttles; /* The caller may take them. */
	uint64_t counted; /* After the stop: all that events bound to threads had counted. */
};

/* Only this one opens any path. It also makes the set of targets read-only to this process. */
int feed_init(struct feed *feed, struct sampler *sampler, const struct capture_link *opener,
	      struct error *err);
/* The PIDs are of targets that are known now, and may be gone by their first sample. */
int feed_start(struct feed *feed, const uint32_t *pids, size_t count, struct error *err);
/* Fills in what to poll for, and returns how many that is. */
size_t feed_list_waits(const struct feed *feed, struct pollfd out[MAX_FEED_WAITS]);

/*
 * Hands over the waiting samples. So that a flood cannot hold the caller, it may stop early.
 * Returns a time before which no sample remains.
 */
uint64_t feed_read(struct feed *feed, sample_handler *handler, void *context);
/* Hands over all that has been sampled by now. */
void feed_read_all(struct feed *feed, sample_handler *handler, void *context);
void feed_stop(struct feed *feed);

/* Sends a request whose answer is only a descriptor, 0 or -errno. */
int feed_ask(const struct feed *feed, struct capture_request request);

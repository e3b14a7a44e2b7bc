/* The worker's end of either capture: samples and the side band. It lasts as the process does. */
#pragma once

#include <poll.h>

#include "daemon/capture/cpu_events.h"
#include "daemon/capture/perf/perf_reader.h"
#include "daemon/capture/sampler.h"
#include "daemon/sandbox/remote_access.h"

enum {
	MAX_FEED_WAITS = 1 + MAX_RINGS
};

struct feed {
	struct sampler *sampler;
	struct remote_access *remote;
	struct cpu_events *events; /* NULL for a worker that only finishes a run. */
	struct sample_ring *ring; /* With BPF. */
	uint64_t throttles; /* The caller may take them. */

	/* With perf. */
	struct perf_reader *reader;
	bool follows_threads;
	uint64_t counted; /* All that events which follow threads had counted when they stopped. */
	uint64_t next_search_ns; /* For new cgroups. */
	uint64_t lost;
	uint64_t lost_in_records; /* The part of it that the rings have told. */
};

struct feed_options {
	struct perf_target target;
	bool will_start;
};

/* Only this one opens any path. */
int feed_init(struct feed *feed, struct sampler *sampler, struct remote_access *remote,
	      struct feed_options options, struct error *err);
int feed_start(struct feed *feed, struct error *err);
/* Fills in what to poll for, and returns how many that is. */
size_t feed_list_waits(const struct feed *feed, struct pollfd out[MAX_FEED_WAITS]);

/* As sample_ring_read and cpu_events_drain. */
uint64_t feed_read(struct feed *feed, sample_handler *handler, void *context);
void feed_drain_side_band(struct feed *feed, struct side_band_queue *queue);
/* Hands over all that has been sampled by now. */
void feed_read_all(struct feed *feed, sample_handler *handler, void *context);
void feed_stop(struct feed *feed);

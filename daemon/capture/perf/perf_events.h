/*
 * The events that sample a target without BPF. The opener holds them, and the worker gets only the
 * rings. Each is bound to a target's thread or cgroup, so no other task's memory is copied.
 */
#pragma once

#include "daemon/capture/perf/descendants.h"
#include "daemon/capture/perf/perf_setup.h"

struct perf_cpu {
	int cpu;
	int ring_fd;
	int side_band_fd;
	bool is_attached;
};

struct perf_writer {
	int fd;
	int cpu;
	uint64_t cgroup_id;
	bool is_wanted; /* Its cgroup was still there at the last search. */
	bool takes_samples;
};

/* Set the first three fields and zero the rest to begin. It lasts as long as the process does. */
struct perf_events {
	const struct sampler *sampler;
	const struct perf_setup *setup;
	const struct descendants *descendants;

	VECTOR(struct perf_cpu) cpus;
	VECTOR(struct perf_writer) writers;
};

/*
 * The first gives what CAPTURE_OPEN_CPU does. Once that has worked, the second gives the CPU's ring
 * of samples, which stays the same if the CPU returns.
 */
int perf_events_open_side_band(struct perf_events *events, int cpu);
int perf_events_open_ring(struct perf_events *events, int cpu);

/* Starts sampling on the CPUs whose rings are mapped by now, and in new cgroups. 0 or -errno. */
int perf_events_attach(struct perf_events *events);
struct event_totals perf_events_stop(struct perf_events *events);

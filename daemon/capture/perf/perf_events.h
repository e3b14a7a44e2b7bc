/*
 * The events that sample a target without BPF. The opener holds them, and the worker gets only the
 * rings. Each is bound to a target's thread or cgroup, so no other task's memory is copied.
 */
#pragma once

#include "base/vector.h"
#include "daemon/capture/perf/descendants.h"
#include "daemon/capture/perf/perf_setup.h"
#include "daemon/capture/side_band_setup.h"
#include "daemon/host/cgroup_rules.h"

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

struct perf_totals {
	uint64_t count; /* Of events or nanoseconds, whether or not they led to a sample. */
	uint64_t lost; /* Records that the rings of samples had no room for, if the kernel tells. */
};

/* Set the first six fields and zero the rest to begin. It lasts as long as the process does. */
struct perf_events {
	const struct perf_setup *setup;
	struct side_band_setup side_band;
	unsigned rate_hz;
	enum target_kind target_kind;
	const struct descendants *descendants;
	const struct cgroup_rules *cgroups;

	VECTOR(struct perf_cpu) cpus;
	VECTOR(struct perf_writer) writers;
};

/*
 * The first gives what timer_open does. Once that has worked, the second gives the CPU's ring of
 * samples, which stays the same if the CPU returns.
 */
int perf_events_open_side_band(struct perf_events *events, int cpu);
int perf_events_open_ring(struct perf_events *events, int cpu);

/* Starts sampling on the CPUs whose rings are mapped by now, and in new cgroups. 0 or -errno. */
int perf_events_attach(struct perf_events *events);
struct perf_totals perf_events_stop(struct perf_events *events);

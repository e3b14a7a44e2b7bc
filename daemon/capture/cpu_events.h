/* One perf event on each online CPU: the timer that runs the BPF program, and the side band. */
#pragma once

#include "daemon/host/side_band_queue.h"

struct cpu_events;
struct error;

struct timer_source {
	int (*open)(void *context, int cpu); /* Returns what CAPTURE_OPEN_CPU does. */
	int (*attach)(void *context); /* If set, is called when a CPU comes online. */
	void *context;
	uint32_t ring_bytes;
	bool has_build_ids; /* Whether its events ask for them. */
	bool follows_threads; /* Its events have no clock, and do not die with their CPU. */
};

/* Only the first of these opens any path. The events last as long as the process does. */
int cpu_events_new(struct timer_source source, struct cpu_events **out, struct error *err);
int cpu_events_start(struct cpu_events *events, struct error *err);
void cpu_events_stop(struct cpu_events *events);

/* Becomes readable when a side-band ring is filling. */
int cpu_events_wakeup_fd(const struct cpu_events *events);
/* Moves the side-band records to the queue, tells it of any gap, and starts on new CPUs. */
void cpu_events_drain(struct cpu_events *events, struct side_band_queue *queue);

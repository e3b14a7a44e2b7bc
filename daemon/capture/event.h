/* What is counted in order to take samples: CPU time, or another of perf's events. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

struct error;

struct event_kind {
	const char *name;
	const char *unit; /* As a profile's measure takes it. */
	uint32_t type;
	uint32_t config;
	uint32_t usual_period; /* Zero if the kernel finds the period that gives the rate. */
};

/* A zeroed one is CPU time. */
struct sampled_event {
	const struct event_kind *kind;
	uint64_t period; /* Events for each sample; zero to follow the rate. */
};

/* Gives NULL for CPU time. */
int event_find(const char *name, const struct event_kind **out, struct error *err);
/* Fails if this host cannot count it. */
int event_check(const struct sampled_event *event, struct error *err);
bool event_is_only_in_kernel(const struct sampled_event *event);

/* These give events that are disabled, and stamp their records with CLOCK_MONOTONIC. */
struct perf_event_attr event_attributes(const struct sampled_event *event, unsigned rate_hz);
/* One that counts nothing, and that any user may open. */
struct perf_event_attr event_dummy_attributes(void);

/* As perf_event_open(2). Returns a descriptor or -errno. */
int event_open(const struct perf_event_attr *attributes, int pid, int cpu, unsigned long flags);
/*
 * An event dies with its CPU, and stays dead when the CPU returns. Its clock, which is the last
 * word that it gives to a read, then stands still. `clock_count` is left alone if a read fails.
 */
bool event_is_running(int fd, uint64_t *clock_count);

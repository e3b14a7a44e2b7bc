/*
 * What outlasts a worker in a capture. With BPF, that is the loaded programs, their filter and the
 * rings that they fill; with perf alone, the settings and the set of targets.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/scoped.h"
#include "daemon/capture/bpf/ring_set.h"
#include "daemon/capture/perf/descendants.h"
#include "daemon/capture/perf/perf_setup.h"
#include "daemon/capture/side_band_setup.h"
#include "daemon/host/cgroup_rules.h"

struct error;
struct sampler;

enum capture {
	CAPTURE_AUTO,
	CAPTURE_BPF,
	CAPTURE_PERF,
};

struct sampler_options {
	enum capture capture;
	struct sampled_event event;
	enum target_kind target_kind;
	bool skips_cpu;
	bool weighs_by_run_time;
	uint64_t wait_period_ns; /* Shorter waits are sampled. Zero for no waits. */
	uint64_t min_wait_ns;
	uint64_t lost_before; /* By a sampler that this one replaces. */
	unsigned rate_hz; /* The highest that is planned, for the size of the ring. */
	bool kernel_stacks;
	bool stack_bytes;
	bool arguments;
	bool cgroups;
	/* If perf cannot bind events to a cgroup, the processes in it at the start will do. */
	bool accepts_first_members;
};

/* Nothing is sampled until perf events are opened. It logs a line if BPF has to be done without. */
int sampler_new(const struct sampler_options *options, struct sampler **out, struct error *err);
void sampler_free(struct sampler *sampler);

/* Both are NULL with BPF. */
const struct perf_setup *sampler_perf_setup(const struct sampler *sampler);
struct descendants *sampler_descendants(const struct sampler *sampler);

struct side_band_setup sampler_side_band(const struct sampler *sampler);

/* -1 without BPF. */
int sampler_program_fd(const struct sampler *sampler);
/* One becomes readable when it is filling, or holds a program that has not been seen. */
const struct ring_set *sampler_rings(const struct sampler *sampler);
/* That happens only once until this is called. */
void sampler_allow_wakeup(struct sampler *sampler);

/* Waits count from the first call's time on. */
void sampler_start_waits(struct sampler *sampler, uint64_t time_ns);
/* The link of the iterator that gives each target thread's report; -1 if there are no waits. */
int sampler_threads_fd(const struct sampler *sampler);
const struct sampler_settings *sampler_settings(const struct sampler *sampler);

/* For TARGET_PIDS. A mark passes to new children, and stays until its PID is used again. */
void sampler_mark(struct sampler *sampler, uint32_t pid);
bool sampler_is_marked(const struct sampler *sampler, uint32_t pid);

/* For TARGET_CGROUPS, which samples nothing until then. Call it while no timer runs. */
int sampler_set_cgroups(struct sampler *sampler, const struct cgroup_rules *rules,
			struct error *err);
/* Makes the marks read-only to this process, for good once it can no longer call mprotect. */
int sampler_give_up_control(struct sampler *sampler, struct error *err);

uint64_t sampler_lost(const struct sampler *sampler);
void sampler_add_lost(struct sampler *sampler, uint64_t count);

/* Without it, waits need kprobes. */
bool sampler_has_switch_in_tracepoint(void);

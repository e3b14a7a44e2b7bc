/* Sampling without BPF: what this kernel lets this user ask of perf, found by trying. */
#pragma once

#include "daemon/capture/sampler.h"

/* From Linux 6.19, so older headers lack them. */
#define CALLCHAIN_DEFERRED_MARK ((uint64_t)-640)
enum {
	RECORD_CALLCHAIN_DEFERRED = 22
};

enum {
	FORK_RING_BYTES = 16 << 10
};

struct perf_setup {
	struct sampled_event event;
	bool copies_stack;
	bool kernel_stacks;

	/* A sample's cgroup comes in one of two ways, if it is wanted. */
	bool has_cgroup_ids; /* In its record, from Linux 5.7. */
	bool reads_cgroups; /* Or from /proc. */
	/* perf cannot bind events to the target's cgroups, so they go on the threads inside. */
	bool follows_cgroup_members;

	bool sees_kernel; /* Otherwise nothing that happens there is sampled. */
	bool defers; /* The kernel walks the user's frame pointers on its way back to user mode. */
	bool counts_lost;
	/*
	 * At a switch from parent to child the kernel swaps their events, so a brief child takes
	 * the parent's part of a period with it. Asking for the count stops that, from Linux 6.12.
	 */
	bool reads_count;
	uint32_t max_frames; /* Of a callchain that is not deferred, the kernel's included. */
	/* For each CPU. */
	uint32_t ring_bytes;
	uint32_t side_band_bytes;
	bool is_short_of_memory;
};

int perf_setup_init(struct perf_setup *setup, const struct sampler_options *options,
		    struct error *err);
/* Fails unless this user may sample the process or, for -1, whole CPUs and cgroups. */
int perf_setup_check_target(int pid, struct error *err);

/* Whether events are bound to threads. They then outlive a CPU that goes offline. */
bool perf_setup_follows_threads(const struct perf_setup *setup, enum target_kind kind);
struct perf_event_attr perf_setup_attributes(const struct perf_setup *setup, unsigned rate_hz);
/* Describes the -errno of opening events for a target, or of mapping their rings. Returns it. */
int perf_setup_explain(int rc, struct error *err);

/* What passes between the worker's half of a capture and the opener's, which has the privileges. */
#pragma once

#include <stddef.h>

#include "daemon/host/task_facts.h"

enum capture_request_kind {
	CAPTURE_OPEN_CPU, /* The CPU's event for the side band; -ENODEV if the CPU is offline. */
	/* With BPF. */
	CAPTURE_COLLECT_SLEEPERS,
	/* With perf. */
	CAPTURE_OPEN_RING,
	CAPTURE_ATTACH,
	CAPTURE_STOP,
	CAPTURE_DESCRIBE_TASK, /* Fails with -EXDEV if it has left the target's cgroups. */
	CAPTURE_FIND_CGROUP,
};

struct capture_request {
	enum capture_request_kind kind;
	int cpu;
	uint32_t pid;
	uint32_t tid;
	uint64_t end_ns;
	uint64_t cgroup_id;
};

struct event_totals {
	uint64_t count; /* Of events or nanoseconds, whether or not they led to a sample. */
	uint64_t lost; /* Records that the rings of samples had no room for, if the kernel tells. */
};

union capture_reply {
	struct event_totals totals;
	struct task_facts task;
	char cgroup[SAMPLE_MAX_CGROUP_BYTES];
};

/* The worker's way to the opener's `serve`. */
struct capture_link {
	int (*ask)(void *context, struct capture_request request, union capture_reply *reply);
	void *context;
};

/* Takes a record as bpf/sample.h defines it. The bytes are valid only during the call. */
typedef void sample_handler(void *context, const void *record, size_t size);

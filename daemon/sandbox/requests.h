/* All that the worker can ask of the opener. */
#pragma once

#include <limits.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "daemon/capture/perf/perf_events.h"
#include "daemon/host/target_access.h"
#include "daemon/host/task_facts.h"

enum {
	MAX_MEMORY_READ_BYTES = 256
};

enum request_kind {
	REQUEST_FILE,
	REQUEST_MEMORY,
	REQUEST_KERNEL_NAMES,
	REQUEST_NODE_NAMES,
	REQUEST_TIMER,
	REQUEST_SLEEPERS,
	/* Only without BPF. */
	REQUEST_RING,
	REQUEST_ATTACH,
	REQUEST_STOP,
	REQUEST_TASK,
	REQUEST_CGROUP,
};

/* It is sent up to the end of its path. */
struct request {
	enum request_kind kind;
	union {
		struct file_request file; /* Its path is the one below. */
		struct {
			struct task_ref task;
			uint64_t runtime_addr;
			uint32_t size;
		} memory;
		struct {
			uint32_t count;
			uint64_t addresses[KERNEL_NAME_BATCH];
		} kernel;
		struct workload_ids ids;
		int cpu;
		uint64_t end_ns;
		struct sample_task task;
		uint64_t cgroup_id;
	};
	char path[PATH_MAX];
};

/* It is sent up to the end of what was asked for. A file or a timer comes as a descriptor. */
struct reply {
	int rc;
	union {
		uint8_t memory[MAX_MEMORY_READ_BYTES];
		struct kernel_name kernel[KERNEL_NAME_BATCH];
		struct workload_names names;
		struct perf_totals totals;
		struct task_facts task;
		char cgroup[SAMPLE_MAX_CGROUP_BYTES];
	};
};

/* Stands for a file until it is open, since opening is what hangs on a dead file server. */
static inline uint64_t request_key(const struct request *request)
{
	return XXH3_64bits_withSeed(request->path, strlen(request->path),
				    request->file.task.ids.mount_namespace) |
	       1;
}

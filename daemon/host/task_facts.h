/* What BPF would have read of a sampled thread, from /proc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/sample.h"

struct cgroup_mount;

struct task_facts {
	struct sample_task task; /* One that is exiting has no mount namespace. */
	char process_name[SAMPLE_NAME_SIZE];
	char thread_name[SAMPLE_NAME_SIZE]; /* "" if the thread has gone. */
	uint64_t initial_sp;
	char cgroup[SAMPLE_MAX_CGROUP_BYTES]; /* As a sample has it, or "". */
	uint32_t argument_bytes;
	char arguments[SAMPLE_MAX_ARGUMENT_BYTES];
};

/* The cgroup is read if a mount is given. Returns false if the process has gone. */
bool task_facts_read(uint32_t pid, uint32_t tid, bool with_arguments,
		     const struct cgroup_mount *cgroups, struct task_facts *out);

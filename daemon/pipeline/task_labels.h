/* Who a sample is of: its process, thread, command and cgroup, as a task of the profile. */
#pragma once

#include "daemon/pipeline/sample_view.h"
#include "daemon/pipeline/tracker.h"

/* Set the access and zero the rest to begin. It lasts as long as the process does. */
struct task_labels {
	const struct target_access *access;
	/* What the node calls each container. A full table starts again. */
	struct hash_map workloads;
};

/* The process, which may be NULL, remembers the labels that take work to find. */
struct profile_task task_labels_find(struct task_labels *labeller, struct profile *profile,
				     struct process *process, const struct sample_view *view);

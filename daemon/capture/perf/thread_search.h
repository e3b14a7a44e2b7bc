/* Finds the threads of a target in /proc, so that perf events can be bound to each. */
#pragma once

#include <stdint.h>

struct cgroup_rules;
struct descendants;

/* Set one field, or neither for every process. */
struct thread_search {
	const struct descendants *descendants;
	const struct cgroup_rules *cgroups;
};

/*
 * Calls `visit` once for each thread. That includes those that start meanwhile, since their parents
 * may not have been visited by then. Stops at the first -errno, other than those of a thread that
 * has gone or is not ours.
 */
int thread_search_run(struct thread_search wanted, int (*visit)(void *context, uint32_t tid),
		      void *context);

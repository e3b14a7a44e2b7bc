/* The processes that have probes, and on which of their files. */
#pragma once

#include "daemon/host/proc_access.h"
#include "daemon/run/heap/figures.h"
#include "daemon/run/heap/file_plans.h"
#include "daemon/run/heap/link_closer.h"

/* It lasts as long as the process does. */
struct probed_processes {
	volatile struct heap_figures *figures;
	struct file_plans plans;
	struct link_closer closer;
	struct proc_access proc;
	struct hash_map by_pid;
	uint64_t ended_cpu_ns; /* That those which are gone used while they were probed. */
};

/* Returns 0 or -errno. */
int probed_processes_init(struct probed_processes *processes, const struct heap_probes *probes,
			  volatile struct heap_figures *figures);

/*
 * Probes the allocators that the process has mapped by now. Returns how many files got their probes
 * in this call.
 */
size_t probed_processes_scan(struct probed_processes *processes, uint32_t pid);
/*
 * Call it after an exec. The probes stay, since the next program may map the same files. But they
 * are bound to the first thread, so they go if another has taken its place.
 */
void probed_processes_renew(struct probed_processes *processes, uint32_t pid, bool has_new_leader);
/* Gives the process up: with its first thread gone, the kernel may drop the probes at any time. */
void probed_processes_lose_leader(struct probed_processes *processes, uint32_t pid);
/* Removes its probes. `cpu_ns` is all that the process has used; or 0 if that is unknown. */
void probed_processes_drop(struct probed_processes *processes, uint32_t pid, uint64_t cpu_ns);
/* Scans those for which `is_target` holds, and drops the rest. */
void probed_processes_review(struct probed_processes *processes,
			     bool (*is_target)(void *context, uint32_t pid), void *context);
void probed_processes_drop_all(struct probed_processes *processes);

/* As enum heap_trait, of the files that its program has mapped. */
uint32_t probed_processes_traits(const struct probed_processes *processes, uint32_t pid);
/* What they have used since each was first scanned. */
uint64_t probed_processes_cpu_ns(struct probed_processes *processes);

static inline bool probed_processes_has(const struct probed_processes *processes, uint32_t pid)
{
	return hash_map_get(&processes->by_pid, pid).pointer;
}

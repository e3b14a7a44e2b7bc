/*
 * Who a thread is. BPF reads that with each sample, and perf gives only its IDs. So names follow
 * perf's records, and the rest is asked of /proc; a process that has gone by then is taken to be
 * like its parent. A full table starts again.
 */
#pragma once

#include "base/hash_map.h"
#include "daemon/capture/capture_request.h"
#include "daemon/host/sample_record.h"

/* Set the first field and zero the rest to begin. It lasts as long as the process does. */
struct perf_tasks {
	const struct capture_link *opener;
	struct hash_map threads;
	struct hash_map event_ids;
	struct hash_map cgroups;
	uint32_t serial;
	uint64_t doubted_ns; /* Records were lost before this. */
	uint64_t swept_ns;
};

struct task_id {
	uint32_t pid;
	uint32_t tid;
};

void perf_tasks_fork(struct perf_tasks *tasks, struct task_id child, struct task_id parent,
		     uint64_t time_ns);
void perf_tasks_rename(struct perf_tasks *tasks, struct task_id id, const char *name, bool is_exec,
		       uint64_t time_ns);
void perf_tasks_exit(struct perf_tasks *tasks, uint32_t tid, uint64_t time_ns);
/* Whether a sample comes after its thread's exit record. One in user mode shows a reused ID. */
bool perf_tasks_is_exiting(struct perf_tasks *tasks, uint32_t tid, bool in_kernel);
/* Asks about a process now, in case it is gone when its first sample is read. */
void perf_tasks_adopt(struct perf_tasks *tasks, uint32_t pid, uint64_t time_ns);

/*
 * A thread that started while its parent was being attached to may have both an inherited event and
 * its own. Returns whether this is the one that counts.
 */
bool perf_tasks_accept_event(struct perf_tasks *tasks, struct task_id id, int cpu,
			     uint64_t event_id);

/* Sets the record's task, names and initial SP, and adds its arguments. */
void perf_tasks_describe(struct perf_tasks *tasks, struct task_id id, uint64_t time_ns,
			 struct sample_record *record);
/* Returns a path that lasts until the next call, or NULL. For ID 0, it is the one from /proc. */
const char *perf_tasks_cgroup(struct perf_tasks *tasks, uint64_t id, uint32_t pid);

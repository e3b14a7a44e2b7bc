/* Which tasks are targets. Nothing here reads a task's memory. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <stdbool.h>

#include "bpf/cgroup.bpf.h"

const volatile struct sampler_settings settings = {};

/* Every fork sets or clears the child's marks, so a reused PID starts afresh. */
__u64 target_pids[MAX_PID_COUNT / PIDS_PER_WORD];

static __always_inline struct upid *id_at_level(struct pid *pid, __u32 level)
{
	return (void *)pid + bpf_core_field_offset(struct pid, numbers) +
	       (__u64)level * bpf_core_type_size(struct upid);
}

/* Returns the number that cairn's namespace has for a `struct pid`, or 0. Global: verified once. */
GLOBAL_FUNCTION __u32 visible_id(__u64 pid_address)
{
	struct pid *pid = (struct pid *)pid_address;
	__u32 deepest = BPF_CORE_READ(pid, level);

	for (__u32 level = 0; level <= MAX_PID_NAMESPACE_LEVEL; level++) {
		struct upid *id = id_at_level(pid, level);

		/* Otherwise clang joins the two bounds, and older verifiers see no end. */
		barrier_var(deepest);
		if (level > deepest)
			break;
		if (BPF_CORE_READ(id, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(id, nr);
	}
	return 0;
}

/* For a pointer that the verifier knows as a task, whose fields can be read without a call. */
static __always_inline __u32 thread_id(struct task_struct *task)
{
	if (settings.pid_namespace == INITIAL_PID_NAMESPACE)
		return task->pid;
	return visible_id((__u64)BPF_CORE_READ(task, thread_pid));
}

static __always_inline __u32 process_id(struct task_struct *task)
{
	if (settings.pid_namespace == INITIAL_PID_NAMESPACE)
		return task->tgid;
	return thread_id(task->group_leader);
}

static __always_inline __u32 inner_process_id(struct task_struct *task)
{
	if (task->thread_pid->level == 0)
		return task->tgid;

	struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
	struct upid *id = id_at_level(pid, BPF_CORE_READ(pid, level));

	return BPF_CORE_READ(id, nr);
}

static __always_inline __u64 marks_of(__u32 pid)
{
	return target_pids[pid_word_index(pid)] >> pid_marks_shift(pid) & PID_MARKS;
}

/* The idle task, and tasks outside cairn's namespace, have a `pid` of 0. */
static __always_inline bool may_be_target(__u32 pid)
{
	return pid != 0 && (settings.target_kind != TARGET_PIDS || marks_of(pid));
}

static __always_inline bool is_target(struct task_struct *task, __u32 pid,
				      struct cgroup_draft *cgroup)
{
	if (!may_be_target(pid))
		return false;
	if (settings.target_kind == TARGET_CGROUPS || settings.copy_cgroup)
		read_cgroup_path(cgroup, task, settings.cgroup_hierarchy, settings.cgroup_root_id);
	return settings.target_kind != TARGET_CGROUPS || cgroup_is_included(cgroup);
}

/* Not tp_btf, for which libbpf would read the kernel's types a second time. */
SEC("raw_tp/sched_process_fork")
int follow_fork(__u64 *arguments)
{
	struct task_struct *parent = bpf_get_current_task_btf();
	struct task_struct *child = (struct task_struct *)arguments[1];
	__u32 pid = visible_id((__u64)BPF_CORE_READ(child, thread_pid));

	if (BPF_CORE_READ(child, pid) != BPF_CORE_READ(child, tgid) || pid == 0)
		return 0;

	__u64 old_marks = marks_of(pid);
	__u64 new_marks = marks_of(process_id(parent)) ? old_marks | MARKED_BY_FORK : 0;
	if (new_marks != old_marks)
		atomic_add(&target_pids[pid_word_index(pid)], (new_marks - old_marks)
								      << pid_marks_shift(pid));
	return 0;
}

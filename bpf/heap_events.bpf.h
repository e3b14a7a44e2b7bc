/* Tells the worker of a target's memory as it comes and goes, and the prober of its processes. */
#pragma once

#include "bpf/record.bpf.h"
#include "bpf/ticks.bpf.h"

/* The loader makes the maps of this mode only for it. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, sizeof(struct heap_state));
} heap_states SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 256 << 10);
} heap_notices SEC(".maps");

static __always_inline struct heap_state *heap_state(void)
{
	return bpf_map_lookup_elem(&heap_states, &(__u32){ 0 });
}

static __always_inline struct heap_owner current_owner(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return (struct heap_owner){ task->tgid,
				    task->group_leader->start_time + task->self_exec_id };
}

struct release_record {
	struct sample sample;
	struct section_header header;
	struct sample_heap heap;
};

/* A `began_ns` of zero means now. Global, so that its branches are verified once. */
GLOBAL_FUNCTION int send_release(int event, __u64 address, __u64 size, __u64 began_ns)
{
	__u32 pid = process_id(bpf_get_current_task_btf());
	void *ring = current_ring();
	struct heap_state *heap = heap_state();
	struct release_record *record = ring ? bpf_ringbuf_reserve(ring, sizeof(*record), 0) : NULL;

	if (record) {
		__u64 now_ns = bpf_ktime_get_ns();

		__builtin_memset(&record->sample, 0, sizeof(record->sample));
		record->sample.time_ns = now_ns;
		record->sample.task.pid = pid;
		record->sample.flags = SAMPLE_IS_RELEASE;
		record->sample.section_bytes = section_span(sizeof(record->heap));
		record->header = (struct section_header){ SECTION_HEAP, sizeof(record->heap) };
		record->heap = (struct sample_heap){ event, address, size,
						     .began_ns = began_ns ?: now_ns };
		bpf_ringbuf_submit(record, wakeup_flag(false));
	} else if (heap) {
		__u64 doubted = event == HEAP_FREED    ? address :
				event == HEAP_UNMAPPED ? DOUBT_OF_MAPPINGS :
							 DOUBT_OF_PROCESS;

		heap->doubts[heap_doubt_slot(pid, doubted)] = true;
		atomic_add(&state.losses.all, 1);
	}
	return 0;
}

/*
 * Sends the current thread's stack, if it is a target's. Only a program's own body may call this:
 * most kernels let calls nest eight deep, and the walk over a runtime's frames needs seven.
 */
static __always_inline void send_allocation(const struct sample_heap *allocation, __u64 weight)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = process_id(task);

	if (!take_draft_slot()) {
		atomic_add(&state.losses.all, 1);
		return;
	}

	struct sample_draft *draft = current_draft();
	if (draft && is_target(task, pid, &draft->cgroup)) {
		begin_sample(draft, task, pid, bpf_ktime_get_ns());
		draft->sample.weight_ns = weight;
		add_section(draft, SECTION_HEAP, allocation, sizeof(*allocation), 0);
		finish_sample(NULL, draft, task, false);
	}
	release_draft_slot();
}

/* No timer runs in this mode, so the room that it has for a cgroup's path is free. */
static __always_inline bool is_current_a_target(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct tick_state *tick = current_tick();

	return tick && is_target(task, process_id(task), &tick->cgroup);
}

/* The prober also looks for itself now and then, so it does not need every one. */
static __always_inline void send_notice(struct heap_notice *notice)
{
	notice->time_ns = bpf_ktime_get_ns();
	bpf_ringbuf_output(&heap_notices, notice, sizeof(*notice), 0);
}

SEC("raw_tp/sched_process_fork")
int note_heap_fork(__u64 *arguments)
{
	struct task_struct *child = (struct task_struct *)arguments[1];

	if (BPF_CORE_READ(child, pid) == BPF_CORE_READ(child, tgid) && is_current_a_target())
		send_notice(&(struct heap_notice){
			.event = HEAP_FORKED,
			.pid = visible_id((__u64)BPF_CORE_READ(child, thread_pid)) });
	return 0;
}

SEC("raw_tp/sched_process_exec")
int note_heap_exec(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct heap_notice notice = { .event = HEAP_EXECUTED,
				      .pid = process_id(task),
				      .ended = current_owner(),
				      .has_new_leader = (int)arguments[1] != task->pid };

	notice.ended.generation--;
	if (is_current_a_target()) {
		send_release(HEAP_EXECUTED, 0, 0, 0);
		send_notice(&notice);
	}
	return 0;
}

SEC("raw_tp/sched_process_exit")
int note_heap_exit(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	bool is_last = !task->signal->live.counter;
	/* Another thread's exec ends the first one by a signal. */
	bool leader_leaves = task->pid == task->tgid && !(task->flags & PF_SIGNALED) &&
			     !(task->signal->flags & SIGNAL_GROUP_EXIT);

	if (!(is_last || leader_leaves) || !is_current_a_target())
		return 0;
	if (is_last)
		send_release(HEAP_EXITED, 0, 0, 0);
	send_notice(&(struct heap_notice){ .event = is_last ? HEAP_EXITED : HEAP_LEADER_LEFT,
					   .pid = process_id(task),
					   .ended = current_owner(),
					   .cpu_ns = task->signal->sum_sched_runtime +
						     task->se.sum_exec_runtime });
	return 0;
}

/*
 * Ticks of the timer that give no sample. The kernel skips the sampling program, and counts
 * nothing, when the timer interrupts a BPF program on a kprobe or a tracepoint, or a system call
 * that uses a map. A raw tracepoint runs even then, so the one at the end of each timer counts
 * them.
 */
#pragma once

#include "bpf/ring.bpf.h"

struct tick_state {
	__u64 is_handled; /* The sampling program has dealt with the tick that is under way. */
	__u64 has_noted_timer;
	struct cgroup_draft cgroup; /* The CPU's draft may be in use. */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, sizeof(struct tick_state));
} tick_states SEC(".maps");

/* What tells cairn's timers from all others. The first tick on each CPU fills it in. */
struct timer_traits {
	__u64 callback; /* Shared by all of perf's timers. */
	__u64 program;
};

/* Not a global variable, which the worker could read. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct timer_traits);
} own_timers SEC(".maps");

static __always_inline struct tick_state *current_tick(void)
{
	return bpf_map_lookup_elem(&tick_states, &(__u32){ 0 });
}

static __always_inline void note_tick(struct bpf_perf_event_data *context, bool is_handled)
{
	struct tick_state *tick = settings.counts_skipped_ticks ? current_tick() : NULL;
	if (!tick)
		return;

	struct timer_traits *own = bpf_map_lookup_elem(&own_timers, &(__u32){ 0 });
	tick->is_handled = is_handled;
	if (own && !tick->has_noted_timer) {
		struct perf_event *event =
			BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, event);

		own->callback = (__u64)BPF_CORE_READ(event, hw.hrtimer.function);
		own->program = (__u64)BPF_CORE_READ(event, prog);
		tick->has_noted_timer = true;
	}
}

static __always_inline bool is_own_timer(struct hrtimer *timer)
{
	const struct timer_traits *own = bpf_map_lookup_elem(&own_timers, &(__u32){ 0 });
	struct perf_event *event =
		(void *)timer - bpf_core_field_offset(struct perf_event, hw.hrtimer);

	return own && own->program && (__u64)BPF_CORE_READ(timer, function) == own->callback &&
	       (__u64)BPF_CORE_READ(event, prog) == own->program;
}

SEC("raw_tp/hrtimer_expire_exit")
int count_skipped_tick(__u64 *arguments)
{
	struct tick_state *tick = current_tick();
	if (!tick)
		return 0;
	if (tick->is_handled) {
		tick->is_handled = false;
		return 0;
	}

	struct task_struct *task = bpf_get_current_task_btf();
	if (task->pid && is_own_timer((struct hrtimer *)arguments[0]) &&
	    is_target(task, process_id(task), &tick->cgroup)) {
		atomic_add(&state.losses.all, 1);
		atomic_add(&state.losses.skipped, 1);
	}
	return 0;
}

/*
 * Who ends a wait. The hook runs in the waker, which sends its own stack if the wait is kept and
 * it is a target too. The worker joins that to the wait's record, which comes at the switch.
 */
#pragma once

#include <linux/futex.h>

#include "bpf/interrupts.bpf.h"
#include "bpf/waits.bpf.h"

/* A thread that runs no longer than this between two waits may only be trying again. */
#define LONGEST_RETRY_NS 1000000

static __always_inline struct waking *waking_of(struct task_struct *task)
{
	__u64 key = (__u64)task;
	struct waking *waking = bpf_map_lookup_elem(&wakings, &key);

	if (waking)
		return waking;
	bpf_map_update_elem(&wakings, &key, &(struct waking){ 0 }, BPF_NOEXIST);
	return bpf_map_lookup_elem(&wakings, &key);
}

/* Returns the thread's waking if the wait is kept. */
static __always_inline struct waking *
weigh_waking(struct task_struct *woken, struct thread_times *times, struct cpu_waits *cpu)
{
	__u64 now_ns = bpf_ktime_get_ns(), weight_ns = counted_time(times->since_ns, now_ns);
	struct waking *waking = find_waking(woken, times);
	bool follows_timer = waking && waking->follows_timer &&
			     times->since_ns - waking->resumed_ns < LONGEST_RETRY_NS;

	/*
	 * Python waits for its GIL in steps that a timer ends. Only the last step, however short,
	 * shows who held it.
	 */
	if (!follows_timer || settings.min_wait_ns || current_waker_kind() != WAKER_OUTSIDER)
		weight_ns = weigh_wait(weight_ns, current_period(cpu, now_ns),
				       &times->phases[WAIT_BLOCKED]);
	waking = weight_ns || follows_timer ? waking_of(woken) : NULL;
	times->woken_ns = now_ns;
	times->has_waking = waking != NULL;
	if (!waking)
		return NULL;

	enum waker_kind kind = current_waker_kind();
	waking->weight_ns = weight_ns;
	waking->follows_timer = kind == WAKER_TIMER;
	waking->waker =
		(struct sample_waker){ now_ns, .kind = kind, .follows_timer = follows_timer };
	return weight_ns ? waking : NULL;
}

/* A condition variable of glibc's takes turns between two words, so their address is rounded. */
static __always_inline __u64 lock_in_use(struct task_struct *task, __u32 pid)
{
	__u64 arguments[2];

	if (!read_futex_call(task, arguments))
		return 0;
	return arguments[0] / 8 ^ (arguments[1] & FUTEX_PRIVATE_FLAG ? (__u64)pid << 42 : 0);
}

/* Takes the draft if it returns true. Global: its branches are verified once. */
GLOBAL_FUNCTION int begin_waking(struct sample_waker *waker)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct sample_draft *draft = current_draft();
	struct cpu_waits *cpu = current_cpu_waits();
	__u32 pid = process_id(task);

	if (!waker || !draft || !cpu || draft->is_taken)
		return false;
	copy_name(waker->name, task);
	if (!is_target(task, pid, &draft->cgroup))
		return false;

	draft->is_taken = true;
	waker->kind = WAKER_TARGET;
	waker->lock = lock_in_use(task, pid);
	cpu->pace.records++;
	begin_sample(draft, task, pid, waker->time_ns);
	draft->sample.flags = SAMPLE_IS_WAKING;
	draft->waker = *waker;
	return true;
}

/* Only with the kernel's types can the woken thread's fields be read without a call for each. */
SEC("tp_btf/sched_waking")
int note_waking(__u64 *arguments)
{
	struct task_struct *woken = (struct task_struct *)arguments[0];
	struct thread_times *times = bpf_map_lookup_elem(&threads, &(__u64){ (__u64)woken });

	/* One that is still on a CPU has not begun to wait. Kernels for one CPU lack the field. */
	if (!times && !(bpf_core_field_exists(woken->on_cpu) && woken->on_cpu))
		times = times_of(woken, THREAD_BLOCKED);
	if (!times || times->state != THREAD_BLOCKED || times->woken_ns)
		return 0;
	/* Whoever ends a process has not kept its threads waiting. */
	if (woken->pending.signal.sig[0] & SIGKILL_BIT) {
		correct_run_delay(woken);
		return 0;
	}

	struct cpu_waits *cpu = current_cpu_waits();
	struct waking *waking = cpu ? weigh_waking(woken, times, cpu) : NULL;
	if (!waking || waking->waker.kind != WAKER_OUTSIDER)
		return 0;

	waking->waker.woken_tid = thread_id(woken);

	struct sample_draft *draft = begin_waking(&waking->waker) ? current_draft() : NULL;
	if (draft) {
		finish_sample(arguments, draft, bpf_get_current_task_btf(), true);
		draft->is_taken = false;
	}
	return 0;
}

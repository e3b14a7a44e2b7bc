/*
 * Time off the CPU. Switching out only stamps the time. Switching in decides, and copies the stack
 * of a wait that is chosen: it is still the one that blocked.
 */
#pragma once

#include <linux/errno.h>

#include "bpf/pace.h"
#include "bpf/record.bpf.h"

#define LONGEST_PERIOD_NS 1000000000ULL

enum {
	PHASE_BITS = 24
};

struct thread_times {
	__u64 since_ns; /* Of its state, or of its last CPU sample. */
	__u64 unsampled_ns;
	__u64 run_delay_ns; /* The scheduler's sum of its time in run queues, at switch-out. */
	__u64 woken_ns; /* With wakers, when this wait was ended; or 0. */
	__u64 requeued_ns; /* When it was woken, if run_delay is wrong for this wait; or 0. */
	__u32 phases[WAIT_KIND_COUNT]; /* How much of a period its short waits have filled. */
	__u16 state;
	__u16 has_waking; /* Its last one is in `wakings`. Most are not kept, and need no entry. */
	__u16 has_slept; /* Also set if older than the run. Waits for a disk or page don't count. */
	__u16 is_in_first_sleep;
};

/* By the task's address, as exec can change its ID. The loader sets the size. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct thread_times);
} threads SEC(".maps");

/* With wakers, the waking decides whether a wait is kept: only then is the waker's stack there. */
struct waking {
	__u64 weight_ns;
	__u64 resumed_ns; /* When the thread last got a CPU. */
	__u64 follows_timer; /* As in a sample_waker, for the next. */
	struct sample_waker waker;
};

/* Keyed and sized as `threads` is, but only if wakers are wanted. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct waking);
} wakings SEC(".maps");

struct cpu_waits {
	/* The time of the switch that is under way, or 0 if the thread that left is no target. */
	__u64 switch_ns;
	struct pace pace;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_waits);
} cpu_waits SEC(".maps");

static __always_inline struct cpu_waits *current_cpu_waits(void)
{
	return bpf_map_lookup_elem(&cpu_waits, &(__u32){ 0 });
}

static __always_inline struct waking *find_waking(struct task_struct *task,
						  const struct thread_times *times)
{
	if (!settings.finds_wakers || !times->has_waking)
		return NULL;
	return bpf_map_lookup_elem(&wakings, &(__u64){ (__u64)task });
}

static __always_inline __u64 counted_since(__u64 since_ns)
{
	return since_ns > state.waits_since_ns ? since_ns : state.waits_since_ns;
}

static __always_inline __u64 counted_time(__u64 since_ns, __u64 now_ns)
{
	since_ns = counted_since(since_ns);
	return state.waits_since_ns && now_ns > since_ns ? now_ns - since_ns : 0;
}

/* A thread that is seen for the first time has been in `first_state` all along. */
static __always_inline struct thread_times *times_of(struct task_struct *task,
						     enum thread_state first_state)
{
	__u64 key = (__u64)task;
	struct thread_times *times = bpf_map_lookup_elem(&threads, &key);

	if (times || (task->flags & PF_EXITING) || !may_be_target(process_id(task)))
		return times;

	struct thread_times first = {
		.since_ns = task->start_time,
		.run_delay_ns = task->sched_info.run_delay,
		.phases = { bpf_get_prandom_u32() >> (32 - PHASE_BITS),
			    bpf_get_prandom_u32() >> (32 - PHASE_BITS) },
		.state =
			first_state == THREAD_BLOCKED && !task->nvcsw ? THREAD_QUEUED : first_state,
		.has_slept = !state.waits_since_ns || task->start_time < state.waits_since_ns,
	};
	if (bpf_map_update_elem(&threads, &key, &first, BPF_NOEXIST) == -E2BIG)
		atomic_add(&state.losses.all, 1);
	return bpf_map_lookup_elem(&threads, &key);
}

/* Returns the time that the current thread has run since this was last called. */
static __always_inline __u64 take_run_time(__u64 now_ns)
{
	struct thread_times *times = times_of(bpf_get_current_task_btf(), THREAD_RUNNING);
	if (!times || times->state != THREAD_RUNNING)
		return 0;

	__u64 run_ns = times->unsampled_ns + counted_time(times->since_ns, now_ns);
	times->unsampled_ns = 0;
	times->since_ns = now_ns;
	return run_ns;
}

SEC("raw_tp/sched_switch")
int switch_out(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_times *times = times_of(task, THREAD_RUNNING);
	struct cpu_waits *cpu = current_cpu_waits();
	bool is_preempted = (__u8)arguments[0];
	__u64 now_ns = times ? bpf_ktime_get_ns() : 0;

	if (cpu)
		cpu->switch_ns = now_ns;
	if (!times)
		return 0;
	if (task->__state & TASK_DEAD) {
		bpf_map_delete_elem(&threads, &(__u64){ (__u64)task });
		if (settings.finds_wakers)
			bpf_map_delete_elem(&wakings, &(__u64){ (__u64)task });
		return 0;
	}

	if (times->state == THREAD_RUNNING)
		times->unsampled_ns += counted_time(times->since_ns, now_ns);
	times->since_ns = now_ns;
	times->woken_ns = times->requeued_ns = 0;
	times->run_delay_ns = task->sched_info.run_delay;
	times->state = is_preempted || !task->__state ? THREAD_QUEUED : THREAD_BLOCKED;
	times->is_in_first_sleep =
		!times->has_slept && !is_preempted && (task->__state & TASK_INTERRUPTIBLE);
	times->has_slept |= times->is_in_first_sleep;
	return 0;
}

/*
 * From Linux 6.12 a thread may stay in the run queue after it falls asleep. If it is then moved to
 * another CPU, the kernel stamps it as queued, and adds the rest of its sleep to its run_delay.
 */
static __always_inline void correct_run_delay(struct task_struct *woken)
{
	if (!woken->sched_info.last_queued)
		return;

	struct thread_times *times = bpf_map_lookup_elem(&threads, &(__u64){ (__u64)woken });
	if (times && times->state == THREAD_BLOCKED && !times->requeued_ns)
		times->requeued_ns = bpf_ktime_get_ns();
}

/* With wakers it is not loaded, as note_waking then takes the time of every waking. */
SEC("tp_btf/sched_waking")
int check_run_delay(__u64 *arguments)
{
	correct_run_delay((struct task_struct *)arguments[0]);
	return 0;
}

/* Whether the thread has been blocked since the run began or, if younger, since it first slept. */
static __always_inline bool is_parked(const struct thread_times *times)
{
	return times->state == THREAD_BLOCKED &&
	       (times->since_ns <= state.waits_since_ns || times->is_in_first_sleep);
}

/* Many threads can end more waits than one CPU has time to copy, however long each wait is. */
static __always_inline __u64 current_period(struct cpu_waits *cpu, __u64 now_ns)
{
	return paced_period(&cpu->pace, now_ns, settings.wait_period_ns * RECORDS_PER_WINDOW,
			    settings.wait_period_ns, LONGEST_PERIOD_NS);
}

/*
 * A wait shorter than the period is chosen when it completes one, and then weighs a whole period.
 * With a random start that has no bias, and a thread's sum is off by less than a period.
 */
static __always_inline __u64 weigh_wait(__u64 length_ns, __u64 period_ns, __u32 *phase)
{
	if (!length_ns || length_ns < settings.min_wait_ns)
		return 0;
	if (length_ns >= period_ns)
		return length_ns;

	__u64 filled = *phase + (length_ns << PHASE_BITS) / period_ns;
	*phase = filled % (1 << PHASE_BITS);
	return filled >> PHASE_BITS ? period_ns : 0;
}

struct ended_wait {
	struct sample_wait parts[WAIT_KIND_COUNT];
	__u64 was_parked;
	__u64 has_waker;
};

/* Takes the draft if it returns true. Global: its branches are verified once. */
GLOBAL_FUNCTION int begin_wait(const struct ended_wait *wait)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct sample_draft *draft = current_draft();
	struct cpu_waits *cpu = current_cpu_waits();
	__u32 pid = process_id(task);

	if (!wait || !draft || !cpu)
		return false;
	draft->is_taken = true;
	if (!is_target(task, pid, &draft->cgroup))
		return draft->is_taken = false;

	/* When a process ends, its threads are woken only to die. */
	bool never_woke = wait->was_parked && (task->pending.signal.sig[0] & SIGKILL_BIT);
	cpu->pace.records++;
	begin_sample(draft, task, pid, bpf_ktime_get_ns());
	draft->sample.flags = SAMPLE_IS_WAIT | (never_woke ? SAMPLE_NEVER_WOKE : 0);
	__builtin_memcpy(draft->waits, wait->parts, sizeof(wait->parts));

	const struct waking *waking =
		settings.finds_wakers && wait->has_waker ?
			bpf_map_lookup_elem(&wakings, &(__u64){ (__u64)task }) :
			NULL;
	if (waking)
		draft->waker = waking->waker;
	return true;
}

/* Returns the weight that a waking gave to the wait that ends now. */
static __always_inline __u64 resume_woken(struct task_struct *task,
					  const struct thread_times *times, __u64 now_ns)
{
	struct waking *waking = find_waking(task, times);
	if (!waking)
		return 0;

	waking->resumed_ns = now_ns;
	return times->woken_ns ? waking->weight_ns : 0;
}

/* Returns whether the wait is to be recorded. This runs at every switch, so it makes few calls. */
static __always_inline bool end_wait(struct ended_wait *wait)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_times *times = times_of(task, THREAD_BLOCKED);
	struct cpu_waits *cpu = times ? current_cpu_waits() : NULL;

	if (!times || !cpu || times->state == THREAD_RUNNING)
		return false;

	__u64 now_ns = cpu->switch_ns ?: bpf_ktime_get_ns();
	__u64 period_ns = current_period(cpu, now_ns);
	__u64 length_ns = counted_time(times->since_ns, now_ns);
	__u64 woken_weight_ns = resume_woken(task, times, now_ns);
	bool is_woken = settings.finds_wakers && times->woken_ns;
	__u64 woken_ns = is_woken ? times->woken_ns : times->requeued_ns;
	__u64 queued_ns = woken_ns ? counted_time(woken_ns, now_ns) :
				     task->sched_info.run_delay - times->run_delay_ns;
	if (times->state == THREAD_QUEUED || queued_ns > length_ns)
		queued_ns = length_ns;

	__u64 blocked_ns = length_ns - queued_ns;
	*wait = (struct ended_wait){
		{ { blocked_ns,
		    is_woken ? woken_weight_ns :
			       weigh_wait(blocked_ns, period_ns, &times->phases[WAIT_BLOCKED]) },
		  { queued_ns, weigh_wait(queued_ns, period_ns, &times->phases[WAIT_QUEUED]) } },
		is_parked(times),
		woken_weight_ns != 0,
	};
	times->since_ns = now_ns;
	times->state = THREAD_RUNNING;
	return wait->parts[WAIT_BLOCKED].weight_ns || wait->parts[WAIT_QUEUED].weight_ns;
}

static __always_inline void switch_in(void *context)
{
	struct ended_wait wait;
	struct sample_draft *draft = end_wait(&wait) && begin_wait(&wait) ? current_draft() : NULL;

	if (draft) {
		finish_sample(context, draft, bpf_get_current_task_btf(), true);
		draft->is_taken = false;
	}
}

SEC("raw_tp/sched_exit_tp")
int switch_in_at_tracepoint(__u64 *arguments)
{
	bool has_switched = (__u8)arguments[0];

	if (has_switched)
		switch_in(arguments);
	return 0;
}

/* For kernels without that tracepoint. The loader names the function. */
SEC("kprobe")
int switch_in_at_function(void *context)
{
	switch_in(context);
	return 0;
}

/* A thread that exits has no stack to show, which spares verifying all that would read one. */
SEC("raw_tp/sched_process_exit")
int send_remainder(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct sample_draft *draft = current_draft();
	__u32 pid = process_id(task);

	if (!draft || draft->is_taken)
		return 0;
	draft->is_taken = true;
	if (is_target(task, pid, &draft->cgroup)) {
		begin_sample(draft, task, pid, bpf_ktime_get_ns());
		draft->sample.flags = SAMPLE_IS_REMAINDER;
		draft->sample.weight_ns = take_run_time(draft->sample.time_ns);
		if (draft->sample.weight_ns)
			send_sample(draft, task, false);
	}
	draft->is_taken = false;
	return 0;
}

struct bpf_iter_meta {
	void *seq;
};

struct bpf_iter__task { /* NOLINT: the kernel's name. */
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

/* There is one reader at a time. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, sizeof(struct thread_report));
} thread_reports SEC(".maps");

static __always_inline void report_stacks(struct task_struct *task, struct thread_report *report)
{
	struct sample *sample = &report->sample;
	long size = 0;

	if (settings.max_kernel_frames)
		size = bpf_get_task_stack(task, report->kernel_addresses,
					  sizeof(report->kernel_addresses), 0);
	report->kernel_bytes = size > 0 ? size : 0;
	sample->initial_sp = task->mm->start_stack;
	read_user_registers(task, sample);
	if (!(task->flags & PF_KTHREAD) && sample->registers[REGISTER_SP] &&
	    !is_between_programs(task, sample, true))
		sample->flags |= SAMPLE_HAS_USER_STACK;
	report->facts = facts_of(task);
}

/* A wait that does not end is never seen by switch_in. User space copies such a thread's stack. */
SEC("iter/task")
int report_thread(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct thread_report *report = bpf_map_lookup_elem(&thread_reports, &(__u32){ 0 });

	if (!task || !report || (task->flags & PF_EXITING))
		return 0;

	__u32 pid = process_id(task);
	if (!is_target(task, pid, &report->cgroup))
		return 0;

	__builtin_memset(&report->sample, 0, sizeof(report->sample));
	report->turns = task->sched_info.pcount;
	report->is_in_plain_sleep =
		(task->__state & TASK_INTERRUPTIBLE) && !(task->flags & PF_IO_WORKER);
	describe_task(task, pid, &report->sample);
	report_stacks(task, report);
	report->argument_bytes = task->mm->arg_end - task->mm->arg_start;
	report->arguments_address = task->mm->arg_start;

	const struct thread_times *times = bpf_map_lookup_elem(&threads, &(__u64){ (__u64)task });
	report->state = times ? times->state : task->__state ? THREAD_BLOCKED : THREAD_RUNNING;
	report->since_ns = counted_since(times ? times->since_ns : task->start_time);
	report->unsampled_ns = times ? times->unsampled_ns : 0;
	if (times ? is_parked(times) :
		    report->state == THREAD_BLOCKED && report->since_ns == state.waits_since_ns)
		report->sample.flags |= SAMPLE_NEVER_WOKE;
	bpf_seq_write(context->meta->seq, report, sizeof(*report));
	return 0;
}

/* The programs that sample: one in the timer interrupt, and those of the headers below. */
#include "bpf/heap.bpf.h"
#include "bpf/ticks.bpf.h"
#include "bpf/waits.bpf.h"
#include "bpf/wakers.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

SEC("perf_event")
int take_sample(struct bpf_perf_event_data *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u32 pid = process_id(task);
	struct sample_draft *draft = current_draft();
	bool has_draft = draft && !draft->is_taken;

	note_tick(context, has_draft);
	if (!has_draft || !is_target(task, pid, &draft->cgroup))
		return 0;

	__u64 now_ns = bpf_ktime_get_ns();
	begin_sample(draft, task, pid, now_ns);
	draft->sample.weight_ns =
		settings.weighs_by_run_time ? take_run_time(now_ns) : context->sample_period;
	draft->sample.kernel_link = kernel_link(context);
	if (!(task->flags & PF_KTHREAD) && !has_saved_user_registers(context, task))
		draft->sample.flags |= SAMPLE_REGISTERS_UNSAVED;
	if (draft->sample.weight_ns)
		finish_sample(context, draft, task, interrupted_kernel(context));
	return 0;
}

/* For a run that needs the timers only for their side band. Even dead code takes time to load. */
SEC("perf_event")
int take_no_sample(struct bpf_perf_event_data *context)
{
	return 0;
}

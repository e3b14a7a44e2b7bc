/* Makes a record of the current thread, with what user space needs in order to unwind later. */
#pragma once

#include "bpf/programs.bpf.h"
#include "bpf/ring.bpf.h"
#include "bpf/runtime.bpf.h"
#include "bpf/signal.bpf.h"
#include "bpf/stack.bpf.h"

/* execve lets a vfork's parent go on, and overwrite their stack, before it switches. */
static __always_inline bool has_returned_stack(struct task_struct *task)
{
	return !BPF_CORE_READ(task, vfork_done) &&
	       BPF_CORE_READ(task, real_parent, mm) == BPF_CORE_READ(task, mm);
}

/*
 * From the switch of address space until execve returns, the registers are the old program's, or
 * those of a program that has not started. The switch clears start_code until the new program is
 * loaded, and clear_child_tid until its C library starts.
 */
static __always_inline bool is_between_programs(struct task_struct *task,
						const struct sample *sample, bool in_kernel)
{
	if (!in_kernel)
		return false;
	if (BPF_CORE_READ_BITFIELD_PROBED(task, in_execve) &&
	    (!task->mm->start_code || has_returned_stack(task) ||
	     (!(task->flags & PF_FORKNOEXEC) && !BPF_CORE_READ(task, clear_child_tid))))
		return true;
	/* The end of execve: in a system call, but not one that these registers made. */
	return sample->registers[REGISTER_SP] == sample->initial_sp && is_in_system_call(task) &&
	       !(sample->flags & SAMPLE_IN_SYSTEM_CALL);
}

static __always_inline __s64 clock_offset_ns(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->nsproxy->time_ns->offsets))
		return 0;

	struct time_namespace *clocks = task->nsproxy->time_ns;
	return clocks->offsets.monotonic.tv_sec * 1000000000 + clocks->offsets.monotonic.tv_nsec;
}

/* Two loads cost less than a call of a helper. */
static __always_inline void copy_name(char *out, struct task_struct *task)
{
	const __u64 *words = (const __u64 *)task->comm;

	((__u64 *)out)[0] = words[0];
	((__u64 *)out)[1] = words[1];
}

static __always_inline void describe_task(struct task_struct *task, __u32 pid,
					  struct sample *sample)
{
	sample->task = (struct sample_task){ .pid = pid,
					     .tid = thread_id(task),
					     .inner_pid = inner_process_id(task),
					     .uid = (__u32)task->cred->uid.val,
					     .mount_namespace = task->nsproxy->mnt_ns->ns.inum,
					     .start_ns = task->group_leader->start_time,
					     .clock_offset_ns = clock_offset_ns(task) };
	copy_name(sample->process_name, task->group_leader);
	copy_name(sample->thread_name, task);
}

/*
 * Call this before adding any other section, as it writes at the start of them. With an offset
 * that varies, Linux 7.3 verifies the whole program twice, which slows cairn's start.
 */
static __always_inline void append_kernel_stack(void *context, struct sample_draft *draft)
{
	long size = bpf_get_stack(context, draft->sections + sizeof(struct section_header),
				  SAMPLE_MAX_KERNEL_FRAMES * sizeof(__u64), 0);

	if (size > 0)
		add_section(draft, SECTION_KERNEL_STACK, NULL, 0, size);
	if (size <= 0 || size / sizeof(__u64) >= settings.max_kernel_frames)
		draft->sample.flags |= SAMPLE_KERNEL_STACK_CUT;
}

static __always_inline void drop_bytes(struct sample_draft *draft)
{
	draft->sample.flags |= SAMPLE_BYTES_DROPPED;
	draft->plan.first.size = 0;
}

/*
 * Returns whether the thread's calls lie on a stack that is not its own. Global, like the functions
 * below, so that the verifier does not multiply their paths.
 */
GLOBAL_FUNCTION int append_user_context(int may_leave_stack)
{
	struct sample_draft *draft = current_draft();
	if (!draft)
		return 0;

	struct stack_plan *plan = &draft->plan;
	bool may_go_on = find_stacks();
	__u64 allowance = ring_allowance();
	if (!settings.copy_stack)
		plan->first.size = 0;
	else if (plan->first.size + plan->second.size > allowance)
		drop_bytes(draft);

	bool is_stack_whole = plan->first.size && !may_go_on;
	if (!is_stack_whole || may_leave_stack)
		append_chain(draft, is_stack_whole, allowance);
	if (plan->chain_links && plan->first.size + SAMPLE_MAX_SECOND_BYTES <= allowance)
		plan_second_stack_by_chain();
	if (plan->first.size && plan->second.size)
		append_second_stack();
	return plan->first.ends_at_hole ||
	       (is_stack_whole && plan->chain_links > 1 && plan->chain_met_code);
}

/*
 * The first stack is the last section. Its bytes go straight into the ring, so they are the one
 * part of a record that the draft does not hold. Returns how many bytes precede them.
 */
static __always_inline __u64 front_bytes(const struct sample_draft *draft)
{
	return sizeof(draft->sample) + draft->sample.section_bytes +
	       section_span(sizeof(struct sample_stack));
}

/* Copies the next page of the first stack to `out`. Returns whether there was one. */
GLOBAL_FUNCTION int copy_next_page(struct page_copy *out)
{
	struct sample_draft *draft = current_draft();
	if (!draft)
		return false;

	__u32 copied =
		copy_stack_page(out, &draft->plan.first, draft->record_end - front_bytes(draft));
	draft->record_end += copied;
	return copied != 0;
}

/* Adds the head of the first stack, once its holes are known. Returns front_bytes(). */
GLOBAL_FUNCTION __u64 append_first_stack(void)
{
	struct sample_draft *draft = current_draft();
	if (!draft)
		return 0;

	__u64 front = front_bytes(draft);
	add_section(draft, SECTION_STACK, &draft->plan.first.head, sizeof(struct sample_stack),
		    draft->plan.first.size);
	return front;
}

/*
 * One read is cheaper than one for each page, but it fails as a whole at a hole. The verifier adds
 * the largest offset to the largest size, so this can be done only behind a front of up to a page.
 */
static __always_inline bool copy_at_once(__u8 *record, const __u64 record_size,
					 const struct sample_draft *draft)
{
	__u64 front = draft->record_end, size = draft->plan.first.size;

	barrier_var(front);
	barrier_var(size);
	return !draft->expects_holes && front <= SAMPLE_PAGE_SIZE &&
	       size <= record_size - SAMPLE_PAGE_SIZE &&
	       bpf_probe_read_user(record + front, size, (void *)draft->plan.first.head.address) ==
		       0;
}

/* Each copy must have a whole page of room. */
static __always_inline void copy_by_pages(__u8 *record, const __u64 record_size,
					  const struct sample_draft *draft)
{
#pragma nounroll
	for (__u32 page = 0; page < record_size / SAMPLE_PAGE_SIZE + 1; page++) {
		__u64 offset = draft->record_end;

		barrier_var(offset);
		if (offset > record_size - SAMPLE_PAGE_SIZE ||
		    !copy_next_page((struct page_copy *)(record + offset)))
			break;
	}
}

/*
 * Copies the first stack into the ring, and then the draft in front of it. A reservation must be of
 * a constant size, so this is compiled, and verified at each start, once for each size.
 */
static __always_inline bool send_in_record(void *ring, struct sample_draft *draft,
					   const __u64 record_size, int is_urgent)
{
	__u8 *record = bpf_ringbuf_reserve(ring, record_size, 0);
	if (!record)
		return false;

	if (!copy_at_once(record, record_size, draft))
		copy_by_pages(record, record_size, draft);

	__u64 front = append_first_stack();
	barrier_var(front);
	if (front > record_size || front > sizeof(*draft)) {
		bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
		return false;
	}
	bpf_probe_read_kernel(record, front, draft);
	bpf_ringbuf_submit(record, wakeup_flag(is_urgent));
	return true;
}

static __always_inline bool send_with_bytes(void *ring, struct sample_draft *draft, int is_urgent)
{
	draft->record_end = front_bytes(draft);

	__u64 size = draft->record_end + draft->plan.first.size + SAMPLE_PAGE_SIZE;
#define SEND_IF_FITS(kib)        \
	if (size <= (kib) << 10) \
	return send_in_record(ring, draft, (kib) << 10, is_urgent)
	SEND_IF_FITS(8);
	SEND_IF_FITS(12);
	SEND_IF_FITS(16);
	SEND_IF_FITS(24);
	SEND_IF_FITS(32);
	SEND_IF_FITS(48);
	SEND_IF_FITS(64);
	SEND_IF_FITS(96);
	SEND_IF_FITS(144);
	SEND_IF_FITS(288);
	SEND_IF_FITS(576);
	return send_in_record(ring, draft, SAMPLE_MAX_RECORD_BYTES, is_urgent);
}

GLOBAL_FUNCTION int send_draft(int is_urgent)
{
	struct sample_draft *draft = current_draft();
	void *ring = current_ring();
	if (!draft || !ring)
		return 0;

	if (draft->plan.first.size) {
		if (send_with_bytes(ring, draft, is_urgent))
			return 0;
		drop_bytes(draft);
	}

	__u64 size = sizeof(draft->sample) + draft->sample.section_bytes;
	barrier_var(size);
	if (size > sizeof(*draft) ||
	    bpf_ringbuf_output(ring, draft, size, wakeup_flag(is_urgent)) != 0)
		atomic_add(&state.losses.all, 1);
	return 0;
}

static __always_inline void begin_sample(struct sample_draft *draft, struct task_struct *task,
					 __u32 pid, __u64 now_ns)
{
	__builtin_memset(&draft->sample, 0, sizeof(draft->sample));
	__builtin_memset(&draft->plan, 0, sizeof(draft->plan));
	draft->sample.time_ns = now_ns;
	draft->waker.time_ns = 0;
	describe_task(task, pid, &draft->sample);
}

/* Adds what any record may have, even one without a stack, and sends it. */
static __always_inline void send_sample(struct sample_draft *draft, struct task_struct *task,
					bool is_urgent)
{
	if (settings.copy_arguments)
		copy_section(draft, SECTION_ARGUMENTS, bpf_probe_read_user,
			     (void *)task->mm->arg_start, task->mm->arg_end - task->mm->arg_start,
			     SAMPLE_MAX_ARGUMENT_BYTES);
	if (settings.copy_cgroup)
		copy_section(draft, SECTION_CGROUP, bpf_probe_read_kernel, draft->cgroup.text,
			     draft->cgroup.length, SAMPLE_MAX_CGROUP_BYTES);
	send_draft(is_urgent);
}

static __always_inline void finish_sample(void *context, struct sample_draft *draft,
					  struct task_struct *task, bool in_kernel)
{
	struct sample *sample = &draft->sample;

	if (in_kernel)
		sample->flags |= SAMPLE_IN_KERNEL;
	if (in_kernel && settings.max_kernel_frames)
		append_kernel_stack(context, draft);
	if (sample->flags & SAMPLE_IS_WAIT)
		add_section(draft, SECTION_WAITS, draft->waits, sizeof(draft->waits), 0);
	if (settings.finds_wakers && draft->waker.time_ns)
		add_section(draft, SECTION_WAKER, &draft->waker, sizeof(draft->waker), 0);

	/* The kernel's own workers may share an address space, but never run in it. */
	bool is_urgent = false;
	struct seen_program *program = NULL;
	sample->initial_sp = task->mm->start_stack;
	read_user_registers(task, sample);
	if (!(task->flags & (PF_KTHREAD | PF_EXITING)) && sample->registers[REGISTER_SP] &&
	    !(sample->flags & SAMPLE_REGISTERS_UNSAVED) &&
	    !is_between_programs(task, sample, in_kernel)) {
		sample->flags |= SAMPLE_HAS_USER_STACK;
		if (in_kernel)
			undo_half_entered_handler(task, sample);

		program = find_program(task, sample->time_ns);
		is_urgent = is_new_program(program, sample->time_ns);
		is_urgent |= settings.reads_runtimes && may_show_runtime(program);
		if (settings.reads_runtimes && state.knows_runtime &&
		    !(sample->flags & SAMPLE_IS_32_BIT))
			is_urgent |= append_runtime_frames();
		draft->may_run_go = may_run_go(program, task);
		note_change_of_stacks(program, append_user_context(may_change_stacks(program)));
		note_go(program, runs_go(&draft->plan));
		draft->expects_holes = may_have_holes(program) || draft->plan.first.ends_at_hole;
	}
	send_sample(draft, task, is_urgent);
	note_holes(program, draft->plan.first.has_holes);
}

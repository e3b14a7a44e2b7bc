/*
 * Finding the live part of a user stack, and copying it.
 *
 * A call chain may lie on two stacks: a signal handler's and the interrupted one, or a goroutine's
 * and its thread's. One of them may be large and goes straight into the ring; the other, the
 * second stack, goes into the draft.
 */
#pragma once

#include "bpf/go.bpf.h"

/* Global: it is asked more than once. */
GLOBAL_FUNCTION __u64 find_top(__u64 sp)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct sample_draft *draft = current_draft();
	if (!draft)
		return 0;

	return stack_top(&draft->sample, sp, thread_pointer(task), task->flags & PF_FORKNOEXEC);
}

static __always_inline struct stack_range live_range(__u64 sp)
{
	return (struct stack_range){ sp - RED_ZONE_BYTES, find_top(sp) };
}

static __always_inline __u64 search_signal_stack(const struct signal_layout layout, __u32 word_size,
						 __u64 base, __u64 top, __u64 sp)
{
	for (__u64 depth = layout.min_depth; depth <= layout.max_depth; depth += layout.alignment) {
		__u64 anchor = (top - depth) / layout.alignment * layout.alignment, word = 0;

		if (anchor < sp)
			break;
		bpf_probe_read_user(&word, word_size, (void *)(anchor + layout.mark_offset));
		if (word == (layout.mark_is_stack_base ? base : anchor + layout.mark_bias)) {
			bpf_probe_read_user(&word, word_size,
					    (void *)(anchor + layout.saved_sp_offset));
			return word;
		}
	}
	return 0;
}

/* Returns the SP that the outermost signal on an alternate stack interrupted, or 0. */
GLOBAL_FUNCTION __u64 find_interrupted_sp(__u64 base, __u64 top, __u64 sp)
{
	return search_signal_stack(HOST_ABI.signal, sizeof(__u64), base, top, sp);
}

GLOBAL_FUNCTION __u64 find_interrupted_sp_32(__u64 base, __u64 top, __u64 sp, int is_old)
{
	if (is_old && HOST_32_BIT_ABI.old_signal.alignment != 0)
		return search_signal_stack(HOST_32_BIT_ABI.old_signal, sizeof(__u32), base, top,
					   sp);
	return search_signal_stack(HOST_32_BIT_ABI.signal, sizeof(__u32), base, top, sp);
}

/* Returns whether there may be callers outside the bytes. Global: verified once. */
GLOBAL_FUNCTION int find_stacks(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct sample_draft *draft = current_draft();
	if (!draft)
		return false;

	struct sample *sample = &draft->sample;
	__u64 sp = sample->registers[REGISTER_SP], other_sp = 0;
	bool is_32_bit = sample->flags & SAMPLE_IS_32_BIT;
	bool runs_go = !is_32_bit && find_go_thread(task, sample);
	struct stack_range first = live_range(sp), second = { 0 };
	bool may_go_on = runs_go && !is_on_goroutine(&sample->go, sp);

	if (sp - task->sas_ss_sp < task->sas_ss_size) {
		first.top = task->sas_ss_sp + task->sas_ss_size;
		if (is_32_bit)
			other_sp = find_interrupted_sp_32(task->sas_ss_sp, first.top, sp, false) ?:
					   find_interrupted_sp_32(task->sas_ss_sp, first.top, sp,
								  true);
		else
			other_sp = find_interrupted_sp(task->sas_ss_sp, first.top, sp);
		may_go_on = true;
	} else if (runs_go) {
		other_sp = other_go_sp(&sample->go, sp);
	}
	if (other_sp)
		second = live_range(other_sp);

	return choose_stacks(sample, first, second) || may_go_on;
}

/* Appends the second stack from `done` bytes in to the end of that page; returns how far that is.
 */
GLOBAL_FUNCTION __u32 append_second_page(__u32 done)
{
	struct sample_draft *draft = current_draft();
	if (!draft)
		return 0;

	struct sample *sample = &draft->sample;
	__u64 address = sample->second_address + done;
	__u64 size = SAMPLE_PAGE_SIZE - address % SAMPLE_PAGE_SIZE;
	__u64 offset = draft->tail_bytes + done;
	if (done >= sample->second_bytes)
		return 0;
	if (size > sample->second_bytes - done)
		size = sample->second_bytes - done;
	barrier_var(size);
	barrier_var(offset);
	if (size > SAMPLE_PAGE_SIZE || offset > sizeof(draft->tail) - SAMPLE_PAGE_SIZE)
		return 0;

	barrier_var(offset);
	if (bpf_probe_read_user(draft->tail + offset, size, (void *)address) != 0)
		sample->second_holes |= 1ULL << (address / SAMPLE_PAGE_SIZE -
						 sample->second_address / SAMPLE_PAGE_SIZE);
	return size;
}

static __always_inline void append_second_stack(struct sample_draft *draft)
{
	__u32 done = 0;

	for (int page = 0; page <= SAMPLE_MAX_SECOND_BYTES / SAMPLE_PAGE_SIZE; page++) {
		__u32 copied = append_second_page(done);
		if (!copied)
			break;
		done += copied;
	}
	draft->sample.second_bytes = done;
	draft->tail_bytes += (done + 7) & ~7U;
}

struct page_copy {
	__u8 bytes[SAMPLE_PAGE_SIZE];
};

/*
 * Copies the stack from `done` bytes in to the end of that page, and returns how far that is.
 * Global, so that it is verified once and not for each page of each size of record.
 */
GLOBAL_FUNCTION __u32 copy_stack_page(struct page_copy *out, __u32 done)
{
	struct sample_draft *draft = current_draft();
	if (!draft || !out)
		return 0;

	struct sample *sample = &draft->sample;
	__u64 address = sample->stack_address + done;
	__u64 size = SAMPLE_PAGE_SIZE - address % SAMPLE_PAGE_SIZE;
	if (done >= sample->stack_bytes)
		return 0;
	if (size > sample->stack_bytes - done)
		size = sample->stack_bytes - done;
	barrier_var(size);
	if (size > SAMPLE_PAGE_SIZE)
		return 0;
	if (bpf_probe_read_user(out, size, (void *)address) == 0)
		return size;

	/* With no top to aim for, a hole above the red zone is taken for the end. */
	if ((sample->flags & SAMPLE_STACK_TOP_UNKNOWN) && done >= RED_ZONE_BYTES) {
		sample->stack_bytes = done;
		return 0;
	}
	__u64 page = address / SAMPLE_PAGE_SIZE - sample->stack_address / SAMPLE_PAGE_SIZE;
	__u64 word = page / 64;
	barrier_var(word);
	if (word >= SAMPLE_HOLE_WORDS)
		return 0;
	sample->holes[word] |= 1ULL << page % 64;
	sample->flags |= SAMPLE_HAS_HOLES;
	return size;
}

/*
 * Copies the current thread's user stacks, as stack_layout.h plans them. The first stack may be
 * large and goes straight into the ring; the second, and the chain, go into the draft.
 *
 * The global functions here are so that the verifier checks each once, apart from its callers.
 */
#pragma once

#include "bpf/go.bpf.h"

enum {
	LINKS_PER_CALL = 32,
	/* Twice the longest chain. With less room, long chains would fill a crowded ring. */
	AMPLE_CHAIN_BYTES = 2 * SAMPLE_MAX_CHAIN_LINKS * LINK_BYTES,
};

static __always_inline struct thread_facts facts_of(struct task_struct *task)
{
	return (struct thread_facts){ thread_pointer(task), task->flags & PF_FORKNOEXEC,
				      task->sas_ss_sp, task->sas_ss_size };
}

GLOBAL_FUNCTION __u64 find_interrupted_sp(const struct thread_facts *facts, __u64 sp)
{
	return facts ? search_signal_stack(USER_MEMORY, HOST_ABI.signal, sizeof(__u64), facts, sp) :
		       0;
}

GLOBAL_FUNCTION __u64 find_interrupted_sp_32(const struct thread_facts *facts, __u64 sp, int is_old)
{
	if (!facts)
		return 0;
	if (is_old)
		return search_signal_stack(USER_MEMORY, HOST_32_BIT_ABI.old_signal, sizeof(__u32),
					   facts, sp);
	return search_signal_stack(USER_MEMORY, HOST_32_BIT_ABI.signal, sizeof(__u32), facts, sp);
}

GLOBAL_FUNCTION int plan_draft(__u64 sp, __u64 interrupted_sp)
{
	struct sample_draft *draft = current_draft();

	return draft &&
	       plan_stacks(&draft->sample, &draft->plan, sp, interrupted_sp, RED_ZONE_BYTES);
}

/* Fills in the draft's plan. Returns whether there may be callers outside the planned bytes. */
GLOBAL_FUNCTION int find_stacks(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct sample_draft *draft = current_draft();
	if (!draft)
		return false;

	struct thread_facts *facts = &draft->plan.facts;
	__u64 sp = draft->sample.registers[REGISTER_SP], interrupted_sp = 0;
	bool is_32_bit = draft->sample.flags & SAMPLE_IS_32_BIT;

	*facts = facts_of(task);
	if (!is_32_bit && draft->may_run_go && find_go_thread(task, &draft->sample))
		add_section(draft, SECTION_GO, &draft->plan.go, sizeof(draft->plan.go), 0);
	if (is_on_signal_stack(facts, sp) && is_32_bit)
		interrupted_sp = find_interrupted_sp_32(facts, sp, false) ?:
					 find_interrupted_sp_32(facts, sp, true);
	else if (is_on_signal_stack(facts, sp))
		interrupted_sp = find_interrupted_sp(facts, sp);
	return plan_draft(sp, interrupted_sp);
}

/* Follows a few links. Returns whether the chain goes on. */
GLOBAL_FUNCTION int extend_chain(void)
{
	struct sample_draft *draft = current_draft();
	if (!draft)
		return false;

	struct stack_plan *plan = &draft->plan;
	__u32 word_size = sample_word_size(&draft->sample);
	__u64 *links = section_room(draft, sizeof(plan->chain_end) + plan->chain_links * LINK_BYTES,
				    (__u64)LINKS_PER_CALL * LINK_BYTES);
	for (__u64 i = 0; i < LINKS_PER_CALL; i++)
		if (!links || !follow_link(USER_MEMORY, word_size, plan, links + 2 * i))
			return false;
	return true;
}

/* Passes a few links. Returns whether the chain goes on among the copied bytes. */
GLOBAL_FUNCTION int skip_copied_links(void)
{
	struct sample_draft *draft = current_draft();
	if (!draft)
		return false;

	__u32 word_size = sample_word_size(&draft->sample);
	for (int i = 0; i < LINKS_PER_CALL; i++)
		if (!skip_copied_link(USER_MEMORY, word_size, &draft->plan))
			return false;
	return true;
}

/*
 * If the bytes hold the whole of their stack, only a chain that leaves it is of use. Unless
 * `max_bytes` is ample, the chain stops at an ordinary depth.
 */
static __always_inline void append_chain(struct sample_draft *draft, bool is_stack_whole,
					 __u64 max_bytes)
{
	struct sample *sample = &draft->sample;
	struct stack_plan *plan = &draft->plan;
	bool goes_on = true;

	/* The plan already has both of a Go thread's stacks. */
	if (is_stack_whole && runs_go(plan))
		return;
	begin_chain(plan, sample->registers[REGISTER_FP]);
	for (int links = 0; is_stack_whole && links < ORDINARY_LINKS; links += LINKS_PER_CALL)
		if (!skip_copied_links())
			break;
	if (is_stack_whole && !leaves_first_stack(plan, sample_word_size(sample)))
		return;

	for (int links = 0; goes_on && links < SAMPLE_MAX_CHAIN_LINKS; links += LINKS_PER_CALL) {
		if (links == ORDINARY_LINKS && max_bytes < AMPLE_CHAIN_BYTES)
			break;
		goes_on = extend_chain();
	}
	if (goes_on)
		sample->flags |= SAMPLE_CHAIN_CUT;
	add_section(draft, SECTION_CHAIN, &plan->chain_end, sizeof(plan->chain_end),
		    plan->chain_links * LINK_BYTES);
}

GLOBAL_FUNCTION int plan_second_stack_by_chain(void)
{
	struct sample_draft *draft = current_draft();

	if (draft)
		plan_return_to_own_stack(&draft->sample, &draft->plan);
	return 0;
}

struct page_copy {
	__u8 bytes[SAMPLE_PAGE_SIZE];
};

/* Copies from `done` bytes into the stack to the end of that page. Returns how far that is. */
GLOBAL_FUNCTION __u32 copy_stack_page(struct page_copy *out, struct planned_stack *stack,
				      __u32 done)
{
	if (!out || !stack || done >= stack->size)
		return 0;

	__u64 address = stack->head.address + done;
	__u64 size = SAMPLE_PAGE_SIZE - address % SAMPLE_PAGE_SIZE;
	if (size > stack->size - done)
		size = stack->size - done;
	barrier_var(size);
	if (size > SAMPLE_PAGE_SIZE)
		return 0;
	if (bpf_probe_read_user(out, size, (void *)address) == 0)
		return size;
	return skip_absent_page(stack, done, RED_ZONE_BYTES);
}

GLOBAL_FUNCTION int append_second_stack(void)
{
	struct sample_draft *draft = current_draft();
	if (!draft)
		return 0;

	struct planned_stack *stack = &draft->plan.second;
	__u32 done = 0;
	for (int page = 0; page <= SAMPLE_MAX_SECOND_BYTES / SAMPLE_PAGE_SIZE; page++) {
		void *room = section_room(draft, sizeof(stack->head) + done, SAMPLE_PAGE_SIZE);
		if (!room)
			return 0;
		done += copy_stack_page(room, stack, done);
	}
	add_section(draft, SECTION_SECOND_STACK, &stack->head, sizeof(stack->head), stack->size);
	return 0;
}

#include "daemon/host/thread_copy.h"

#include <sys/uio.h>

size_t read_process_memory(void *pid, uint64_t address, void *out, size_t size)
{
	struct iovec local = { out, size }, remote = { (void *)address, size };
	ssize_t done = process_vm_readv(*(pid_t *)pid, &local, 1, &remote, 1, 0);

	return done < 0 ? 0 : done;
}

/* Returns whether there may be callers outside the planned bytes. */
static bool find_stacks(struct memory_reader memory, struct sample *sample, struct stack_plan *plan)
{
	const struct stack_abi *abi = stack_abi_of(sample->machine), *own = sample_own_abi(sample);
	uint64_t sp = sample->registers[abi->sp], interrupted_sp = 0;
	uint64_t g_slot = plan->facts.thread_pointer + abi->tls_offset;
	size_t word_size = sample_word_size(sample);

	if (!(sample->flags & SAMPLE_IS_32_BIT) &&
	    !read_go_stacks(memory, read_pointer(memory, g_slot), &plan->go))
		read_go_stacks(memory, sample->registers[abi->goroutine], &plan->go);
	if (is_on_signal_stack(&plan->facts, sp))
		interrupted_sp =
			search_signal_stack(memory, own->signal, word_size, &plan->facts, sp) ?:
				search_signal_stack(memory, own->old_signal, word_size,
						    &plan->facts, sp);
	return plan_stacks(sample, plan, sp, interrupted_sp, abi->red_zone_bytes);
}

/* The links of a chain are mostly close together, and a read may cost a system call. */
struct cached_page {
	struct memory_reader memory;
	uint64_t address; /* Zero if none has been read. */
	uint8_t bytes[SAMPLE_PAGE_SIZE];
};

static size_t read_through_page(void *context, uint64_t address, void *out, size_t size)
{
	struct cached_page *page = context;
	struct memory_reader memory = page->memory;
	uint64_t offset = address % SAMPLE_PAGE_SIZE, start = address - offset;

	if (start != page->address) {
		size_t done = memory.read(memory.context, start, page->bytes, SAMPLE_PAGE_SIZE);

		page->address = done == SAMPLE_PAGE_SIZE ? start : 0;
	}
	if (!page->address || size > SAMPLE_PAGE_SIZE - offset)
		return memory.read(memory.context, address, out, size);
	memcpy(out, page->bytes + offset, size);
	return size;
}

static void add_chain(struct memory_reader source, struct stack_plan *plan, bool is_stack_whole,
		      struct sample_record *record)
{
	struct sample *sample = &record->sample;
	__u64 *links = record_room(record, sizeof(plan->chain_end));
	uint32_t word_size = sample_word_size(sample);
	struct cached_page page = { .memory = source };
	struct memory_reader memory = { read_through_page, &page };
	bool goes_on = true;

	/* The plan already has both of a Go thread's stacks. */
	if (is_stack_whole && runs_go(plan))
		return;
	begin_chain(plan, sample->registers[stack_abi_of(sample->machine)->fp]);
	for (int skipped = 0; is_stack_whole && skipped < ORDINARY_LINKS; skipped++)
		if (!skip_copied_link(memory, word_size, plan))
			break;
	if (is_stack_whole && !leaves_first_stack(plan, word_size))
		return;

	while (goes_on && plan->chain_links < SAMPLE_MAX_CHAIN_LINKS)
		goes_on = follow_link(memory, word_size, plan, links + 2 * plan->chain_links);
	if (goes_on)
		sample->flags |= SAMPLE_CHAIN_CUT;
	record_add_section(record, SECTION_CHAIN, &plan->chain_end, sizeof(plan->chain_end),
			   plan->chain_links * LINK_BYTES);
}

static void add_stack(struct memory_reader memory, struct planned_stack *stack,
		      enum section_tag tag, struct sample_record *record)
{
	uint32_t red_zone_bytes = stack_abi_of(record->sample.machine)->red_zone_bytes;
	uint8_t *out = record_room(record, sizeof(stack->head));

	for (uint64_t done = 0; done < stack->size;) {
		done += memory.read(memory.context, stack->head.address + done, out + done,
				    stack->size - done);
		if (done < stack->size)
			done += skip_absent_page(stack, done, red_zone_bytes);
	}
	record_add_section(record, tag, &stack->head, sizeof(stack->head), stack->size);
}

void thread_copy(const struct thread_copy *copy, struct sample_record *record)
{
	struct stack_plan plan = { .facts = copy->facts };
	bool may_go_on = find_stacks(copy->memory, &record->sample, &plan);

	if (runs_go(&plan))
		record_add_section(record, SECTION_GO, &plan.go, sizeof(plan.go), 0);
	add_chain(copy->memory, &plan, copy->copies_stack && plan.first.size && !may_go_on, record);
	if (copy->copies_stack) {
		plan_return_to_own_stack(&record->sample, &plan);
		add_stack(copy->memory, &plan.second, SECTION_SECOND_STACK, record);
		add_stack(copy->memory, &plan.first, SECTION_STACK, record);
	}
}

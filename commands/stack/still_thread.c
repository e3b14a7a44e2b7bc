#include "commands/stack/still_thread.h"

#include "base/cursor.h"
#include "daemon/pipeline/sample_view.h"

enum {
	SEARCHED_BYTES = 32 << 10,
	MIN_SIGNAL_STACK_BYTES = 2048,
	MAX_SIGNAL_STACK_BYTES = 64 << 20,
	MAX_SIGNAL_FRAME_BYTES = 16 << 10,
};

/* Each branch has a constant size, and so becomes one load. */
static uint64_t word_at(const uint8_t *bytes, size_t word)
{
	struct cursor cur = cursor_over(bytes, sizeof(uint64_t));

	return word == sizeof(uint64_t) ? cursor_le64(&cur) : cursor_le32(&cur);
}

/*
 * Only the thread itself can ask where its signal stack is. But the ucontext at the top of that
 * stack says so: a null link, then a stack_t. This decides what is copied, never what is a frame.
 */
static bool find_signal_stack(const struct still_thread *thread, const struct machine *machine,
			      struct thread_facts *facts)
{
	struct sample_view view;
	if (!sample_view_init(&view, &thread->record, record_size(&thread->record)))
		return false;

	const struct stack_window *stack = &view.snapshot.stack;
	uint64_t sp = view.sample->registers[machine->arch->sp];
	size_t word = machine->arch->word_size;

	for (size_t offset = 0; offset + 4 * word <= stack->size && offset < SEARCHED_BYTES;
	     offset += word) {
		const uint8_t *at = stack->bytes + offset;
		uint64_t size = word_at(at + 3 * word, word);

		if (size < MIN_SIGNAL_STACK_BYTES || size > MAX_SIGNAL_STACK_BYTES)
			continue;

		uint64_t address = stack->address + offset, start = word_at(at + word, word);
		if (word_at(at, word) == 0 && address > sp && sp - start < size &&
		    start + size - address <= MAX_SIGNAL_FRAME_BYTES) {
			facts->signal_stack = start;
			facts->signal_stack_size = size;
			return true;
		}
	}
	return false;
}

void still_thread_copy_stack(struct still_thread *thread, const struct machine *machine,
			     struct thread_facts facts, struct memory_reader memory)
{
	struct thread_copy copy = { .facts = facts, .memory = memory, .copies_stack = true };

	thread->record.sample.flags |= SAMPLE_HAS_USER_STACK;
	thread->record.sample.machine = machine->arch->machine;
	if (machine->arch->word_size == sizeof(uint32_t))
		thread->record.sample.flags |= SAMPLE_IS_32_BIT;

	struct sample bare = thread->record.sample;
	thread_copy(&copy, &thread->record);
	if (find_signal_stack(thread, machine, &copy.facts)) {
		thread->record.sample = bare;
		thread_copy(&copy, &thread->record);
	}
}

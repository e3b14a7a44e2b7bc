#include "tests/oracle/capture.h"

#include <err.h>

#include "daemon/host/thread_copy.h"
#include "daemon/pipeline/sample_view.h"
#include "tests/oracle/memory.h"

struct shared_memory shared_memory;

static size_t read_task(void *tid, uint64_t address, void *out, size_t size)
{
	return read_memory(*(pid_t *)tid, address, out, size);
}

const struct snapshot *capture(const struct task_facts *task, const struct cpu_state *regs,
			       bool in_system_call, bool copy_stack)
{
	static struct sample_record record;
	static struct sample_view view;
	struct sample *sample = &record.sample;

	*sample = (struct sample){
		.flags = SAMPLE_HAS_USER_STACK | (in_system_call ? SAMPLE_IN_SYSTEM_CALL : 0),
		.initial_sp = task->initial_sp,
	};
	if (cpu.is_32_bit)
		sample->flags |= SAMPLE_IS_32_BIT;
	memcpy(sample->registers, regs->registers, sizeof(regs->registers));

	pid_t tid = task->tid;
	struct thread_copy copy = { .facts = { regs->thread_pointer, task->forked_without_exec,
					       task->signal_stack, task->signal_stack_size },
				    .memory = { read_task, &tid },
				    .copies_stack = copy_stack };
	thread_copy(&copy, &record);
	if (!sample_view_init(&view, &record, record_size(&record)))
		errx(2, "cairn refused a record");
	return &view.snapshot;
}

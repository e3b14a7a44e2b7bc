/* Makes, from outside a thread that stands still, the record that bpf/ would have made of it. */
#pragma once

#include "bpf/stack_layout.h"
#include "daemon/host/sample_record.h"

/* Serves as the `read` of a memory_reader, with a pointer to a pid_t as the context. */
size_t read_process_memory(void *pid, uint64_t address, void *out, size_t size);

struct thread_copy {
	struct thread_facts facts;
	struct memory_reader memory;
	bool copies_stack; /* Otherwise only the frame pointers are followed. */
};

/* Adds the sections of the user stack to a record that has the registers and initial SP. */
void thread_copy(const struct thread_copy *copy, struct sample_record *record);

/* One thread at one instant, whether it came from a live process or from a core. */
#pragma once

#include "commands/stack/machine.h"
#include "daemon/host/thread_copy.h"

struct still_thread {
	uint32_t tid;
	char name[SAMPLE_NAME_SIZE]; /* A core has none. */
	char state; /* As /proc has it; 0 in a core. */
	bool has_crashed; /* It shares its group with no other. */
	bool is_of_new_program; /* The process has called execve since it was opened. */
	int pause_error; /* Why it could not be paused or copied, as an errno. */
	uint64_t paused_ns;
	uint64_t copied_ns; /* Just after the copy was made. */
	uint64_t known_registers; /* A bit for each; zero if there is no record. */
	char kernel_stack[8192]; /* The text of /proc/PID/stack. */
	struct sample_record record;
};

/* The thread's record has its registers and initial SP. This adds the stack. */
void still_thread_copy_stack(struct still_thread *thread, const struct machine *machine,
			     struct thread_facts facts, struct memory_reader memory);

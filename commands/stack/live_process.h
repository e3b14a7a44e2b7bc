/*
 * Copies the threads of a running process. This is the side that may ptrace it; it reads what the
 * kernel says, and unwinds nothing.
 */
#pragma once

#include "base/vector.h"
#include "commands/stack/still_thread.h"
#include "daemon/host/target_access.h"

struct live_process {
	struct task_ref task;
	char name[SAMPLE_NAME_SIZE];
	const struct machine *machine;
	uint64_t initial_sp;
	bool is_memory_stuck; /* Reading it, or its list of mappings, would hang. */
	VECTOR(uint32_t) tids;
};

/* Takes the ID of any of its threads. */
int live_process_open(struct live_process *process, uint32_t id, struct error *err);
void live_process_deinit(struct live_process *process);
/* Whether the thread's stack is no longer the one that the process was opened with. */
bool live_process_runs_new_program(const struct live_process *process, uint32_t tid);

/*
 * Copies a sleeping thread without waking it, which gives only a few registers. One that is running
 * gets no record, and one that is gone no state either. `out` must be in memory that a fork shares.
 */
void live_process_look(struct live_process *process, uint32_t tid, struct still_thread *out);
/*
 * Copies the thread that was just looked at again, with all registers. If it cannot be paused, only
 * `pause_error` changes.
 */
void live_process_pause(struct live_process *process, struct still_thread *thread);

/*
 * Copies the threads of a running process. This is the side that may ptrace it; it reads what the
 * kernel says, and unwinds nothing.
 */
#pragma once

#include <dirent.h>

#include "base/vector.h"
#include "bpf/runtime.h"
#include "commands/stack/thread_batch.h"
#include "daemon/capture/thread_reporter.h"
#include "daemon/host/target_access.h"

struct live_process {
	struct task_ref task;
	char name[SAMPLE_NAME_SIZE];
	const struct machine *machine;
	uint64_t initial_sp;
	bool is_memory_stuck; /* Reading it, or its list of mappings, would hang. */
	struct loaded_runtime runtime; /* If it has a kind, its frames are copied too. */
	DIR *threads; /* /proc/PID/task */
	VECTOR(uint32_t) tids;
	/* Loading BPF takes longer than all the rest, so it waits until a thread needs it. */
	struct thread_reporter *reporter;
	bool has_tried_bpf;
	unsigned closer_looks;
	unsigned woken_threads; /* Sleepers that had to be paused. */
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
 * Adds the threads to a batch that has its first, but stops before one that does not sleep quietly.
 * That takes one fork in all, where a look takes one for each thread.
 */
void live_process_look_ahead(struct live_process *process, const uint32_t *tids, size_t count,
			     struct thread_batch *batch);
/*
 * Looks at the same thread again, and takes all its registers from BPF. Nothing changes if there is
 * no BPF, and the result is as above if the thread keeps waking.
 */
void live_process_look_closer(struct live_process *process, struct still_thread *thread);
/*
 * Copies the thread that was just looked at again, with all registers. If it cannot be paused, only
 * `pause_error` changes.
 */
void live_process_pause(struct live_process *process, struct still_thread *thread);

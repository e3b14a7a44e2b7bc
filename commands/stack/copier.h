/*
 * Whatever may wait for the target has a process of its own. Its exit is the only way to let go of
 * a thread that never stops, and it finishes its work even if cairn is killed or suspended.
 */
#pragma once

#include "commands/stack/live_process.h"

/* Returns an errno. */
typedef int copy_step(const struct live_process *process, void *context);

/* Runs the step in a new copier. Returns the step's errno, or ETIMEDOUT. */
int copier_run(copy_step *step, struct live_process *process, void *context);

/*
 * Sets `is_memory_stuck`. A thread that hangs with the lock of the address space makes every reader
 * hang too.
 */
void copier_probe_memory(struct live_process *process);

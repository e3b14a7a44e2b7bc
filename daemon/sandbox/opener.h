/*
 * Uses the supervisor's privileges on the worker's behalf. It is a process of its own because an
 * open can hang, and it takes the worker for hostile.
 */
#pragma once

#include "daemon/run/worker.h"
#include "daemon/sandbox/set_aside.h"

/* Answers requests until the worker is gone. */
void opener_serve(int channel, const struct worker_plan *plan, const struct sampler *sampler,
		  const struct set_aside *set_aside);
/*
 * Starts one where nothing is sampled: it gives only files and code, of this process or, with 0, of
 * none. Returns the worker's end of the channel, or -errno. End `*opener` with child_end.
 */
int opener_start_for_process(uint32_t pid, pid_t *opener);

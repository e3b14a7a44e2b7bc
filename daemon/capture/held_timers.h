/*
 * Timers that the supervisor holds open, so that sampling goes on while one worker takes the place
 * of another. Only BPF can have them: perf's own samples need a ring that the worker has mapped.
 */
#pragma once

#include "daemon/capture/sampler.h"

/*
 * Gives each CPU a timer at the rate of the last sampler_aim, and keeps those that already run so.
 * Without `starts`, a new one waits for the worker. Returns whether the sampler has such timers.
 */
bool held_timers_renew(struct sampler *sampler, bool starts);
void held_timers_close(struct sampler *sampler);
/* In the worker. Returns the CPU's timer the first time, and otherwise -1. */
int held_timers_take(struct sampler *sampler, int cpu);

/* What is left to a process that parses a target's bytes: its descriptors, memory and a clock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct error;

/* There is no way back. Only child.c calls it. `max_memory_bytes` is zero for no limit. */
int confine_this_process(uint64_t max_memory_bytes, bool allows_threads, struct error *err);

/* What is left to a process that parses a target's bytes: its descriptors, memory and a clock. */
#pragma once

#include <stdint.h>

struct error;

/* There is no way back. `max_memory_bytes` limits the heap, unless it is zero. */
int sandbox_enter(uint64_t max_memory_bytes, struct error *err);

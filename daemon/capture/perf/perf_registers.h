/* The user's registers as perf gives them. Each architecture has a file that defines these. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/sample.h"

/* For sample_regs_user. A record has a value for each bit, the lowest first. */
extern const uint64_t perf_register_mask;

/* Sets the registers, and the flags that they tell. `abi` is a PERF_SAMPLE_REGS_ABI_*. */
void perf_registers_read(const uint64_t *values, uint64_t abi, bool in_kernel, bool has_stack,
			 struct sample *out);

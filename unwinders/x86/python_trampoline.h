/*
 * With -X perf, Python calls each function through a trampoline of its own, so that a perf map can
 * name it. The trampolines are copies of a few instructions, in arenas of anonymous memory.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "unwinders/rule.h"

enum {
	PYTHON_ARENA_BYTES = 64 << 10,
	PYTHON_PROBE_BYTES = 32,
};

/* Where the frame is in each copy. It is zeroed for any other code. */
struct python_trampolines {
	uint8_t stride;
	uint8_t frame_start; /* The first instruction with a word pushed. */
	uint8_t frame_end; /* The return. */
	bool saves_fp;
};

/* Takes the first bytes of a mapping. */
struct python_trampolines python_trampolines_recognize(const uint8_t code[PYTHON_PROBE_BYTES]);
/* `offset` is that of the PC in the mapping. */
struct unwind_rule python_trampoline_rule(struct python_trampolines trampolines, uint64_t offset);

/* What the daemon tells `cairn status`, through a small JSON file in the store. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The counts run from the daemon's start. */
enum state_field {
	STATE_PID,
	STATE_STARTED_MS,
	STATE_UPDATED_MS,
	STATE_STORED_MS, /* When a block was last written; or the start. */
	STATE_WRITE_ERRNO, /* Not zero while writing is paused. */
	STATE_RATE_HZ,
	STATE_MAX_AGE_SECONDS,
	STATE_MAX_BYTES,
	STATE_SAMPLES,
	STATE_EXACT,
	STATE_FRAME_POINTER,
	STATE_INCOMPLETE,
	STATE_LOST_IN_KERNEL, /* Ticks that struck in a BPF program. */
	STATE_LOST_IN_RING,
	STATE_LOST_IN_WORKER,
	STATE_LOST_IN_STORE,
	STATE_WORKER_RESTARTS,
	STATE_FILES_SET_ASIDE,
	STATE_RUNNING_MS,
	STATE_CPU_MS,
	STATE_CPUS,
	STATE_MEMORY_BYTES,
	STATE_MAX_MEMORY_BYTES,
	/* In the order of enum shed_detail. */
	STATE_SHED_CACHES,
	STATE_SHED_INLINED_CALLS,
	STATE_SHED_MAPPINGS,
	STATE_SHED_JIT_NAMES,
	STATE_SHED_STACKS,
	STATE_SHED_SAMPLES,
	STATE_FIELD_COUNT,
};

struct daemon_state {
	int64_t values[STATE_FIELD_COUNT];
};

const char *state_field_name(enum state_field field);

/* Overwrites the file in place and at one size, which works on a full disk too. */
void state_write(const struct daemon_state *state, int fd);
bool state_read(int fd, struct daemon_state *out);

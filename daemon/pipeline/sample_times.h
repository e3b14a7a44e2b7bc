/*
 * The times of the samples in a profile that is kept to the end of its run.
 *
 * A wait is counted whole in the tick in which it ends, as a block has it, and is spread over the
 * ticks that it covers once the run is over. A long run takes longer steps, so that its times do
 * not use up the memory that its stacks need.
 */
#pragma once

#include "output/wait_spread.h"

struct long_wait {
	struct profile_key key;
	struct stretch stretch;
};

/* Zero it to begin. */
struct sample_times {
	unsigned doublings; /* A step is this many doublings of the profile's tick. */
	VECTOR(struct long_wait) long_waits;
};

/* Returns the tick for a new sample. */
uint32_t sample_times_tick(struct sample_times *times, const struct profile *profile,
			   int64_t time_ms);
/* Notes a wait that the profile has under this key. With no room, it stays where it is. */
void sample_times_add_wait(struct sample_times *times, const struct profile *profile,
			   struct profile_key key, struct stretch stretch);
/* Spreads the waits, and makes each step a tick. No sample may follow. */
void sample_times_finish(struct sample_times *times, struct profile *profile);

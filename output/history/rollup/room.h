/* How large a rollup may be. Samples come first, on the disk and under max_size. */
#pragma once

#include "output/history/rollup/schedule.h"
#include "output/history/store_writer.h"

enum shortage {
	SHORTAGE_NONE,
	SHORTAGE_OF_MAX_SIZE,
	SHORTAGE_OF_DISK,
	SHORTAGE_COUNT,
};

struct rollup_room {
	uint64_t bytes;
	enum shortage shortage; /* Why that is less than the rollup would be worth. */
};

/* The size past which the rollup would save too little to be kept, however much room there is. */
uint64_t rollup_worth_bytes(const struct store_writer *writer, const struct wanted_rollup *wanted);

/*
 * A rollup of the last two hours before `horizon_ms` may displace the oldest history, as a new
 * segment does. An older one, as after an upgrade, gets only the room that is free.
 */
struct rollup_room rollup_room(const struct store_writer *writer,
			       const struct wanted_rollup *wanted, int64_t horizon_ms);

/* Which rollups a store should have. It goes by the names of the files alone. */
#pragma once

#include "output/history/store.h"

enum {
	ROLLUP_LEVEL_COUNT = 5 /* A level is the rollups of one kind and length. */
};

struct wanted_rollup {
	struct store_rollup rollup;
	uint32_t level;
	/* It is worth its room only if its segments are at least this many times as large. */
	uint32_t min_shrinkage;
};

struct rollup_schedule {
	VECTOR(struct wanted_rollup) wanted; /* Each comes after those that it is made from. */
};

/* For the history before `horizon_ms`. Returns false when memory runs out. */
bool rollup_schedule_fill(struct rollup_schedule *schedule, const struct store *store,
			  int64_t horizon_ms);

static inline bool rollup_lies_within(const struct store_rollup *inner,
				      const struct store_rollup *outer)
{
	return inner->start_ms >= outer->start_ms && inner->end_ms <= outer->end_ms;
}

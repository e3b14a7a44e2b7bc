/* A wait is reported when it ends. These put its time where the thread spent it. */
#pragma once

#include "output/profile.h"

/* A weight that lies evenly over a time. Both ends are microseconds since 1970. */
struct stretch {
	int64_t start_us;
	int64_t end_us;
	uint64_t weight;
};

/* Where a stretch is cut. A step of zero cuts nowhere. */
struct time_grid {
	int64_t origin_ms;
	uint64_t step_ms;
};

/* Takes off the stretch's part before `time_us`, and returns that part's weight. */
uint64_t stretch_take_until(struct stretch *stretch, int64_t time_us);
/* The same, up to the next line of the grid. Call it while the stretch has any length. */
uint64_t stretch_take_step(struct stretch *stretch, struct time_grid grid);

/*
 * For a block of the history, which knows only the tick in which a wait ended, and of several waits
 * only their sum and the longest. Replaces each long wait by rows for its parts between the two
 * times. The keys can then be read only by number. Returns false when memory runs out.
 */
bool profile_spread_waits(struct profile *block, int64_t since_ms, int64_t until_ms,
			  struct time_grid grid);
/*
 * Whether profile_spread_waits may put a part of this row more than `earlier_ms` before the start
 * of its tick.
 */
bool waits_reach_before(struct profile_value value, uint32_t tick_ms, int64_t earlier_ms);

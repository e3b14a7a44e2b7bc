/*
 * The times of a range that rollups have answered, and that its segments must not answer again.
 *
 * A row belongs to the time for which it is stored, even if it is a wait that began long before. A
 * span belongs whole, with its losses, to the first moment of it that is in the range.
 */
#pragma once

#include "output/merge.h"

struct hole {
	int64_t start_ms;
	int64_t end_ms; /* Not included. */
};

/* In order, and none overlaps another. They are borrowed. */
struct holes {
	const struct hole *items;
	size_t count;
};

static inline bool hole_has_time(struct hole hole, int64_t time_ms)
{
	return time_ms >= hole.start_ms && time_ms < hole.end_ms;
}

/* Those that overlap the time. */
struct holes holes_between(struct holes holes, int64_t start_ms, int64_t end_ms);
/* Whether the selection needs something that is stored for this time, and is in no hole. */
bool holes_leave_any(struct holes holes, const struct selection *selection, int64_t start_ms,
		     int64_t end_ms);
/* Empties the block's rows that belong to a hole, and removes such spans. */
void holes_cut(struct holes holes, const struct selection *selection, struct profile *block);
/* Removes the spans that do not belong to the hole. */
void hole_keep_spans(struct hole hole, const struct selection *selection, struct profile *profile);

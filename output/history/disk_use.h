/* How much of the disk a store's history takes, and how quickly that grows. */
#pragma once

#include "output/history/store.h"

/*
 * Returns an array on the heap with the bytes that go when each segment does, or NULL. A rollup
 * goes with the first of its segments.
 */
uint64_t *store_disk_use(const struct store *store);

struct store_growth {
	double bytes_per_second; /* Of sampling. Zero if that is not known yet. */
	bool is_compacted; /* Otherwise it is of the open segment, which will shrink. */
};

/* Over the latest day of history. */
struct store_growth store_growth(const struct store *store);

struct rollup_use {
	uint64_t disk_bytes;
	/* Of the closed segments: those that begin in an hour whose stacks are rolled up. */
	double share;
	int64_t missing_ms; /* The length of the other closed segments. */
};

struct rollup_use store_rollup_use(const struct store *store);

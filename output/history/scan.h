/* Reads a range of a store from its segments alone. */
#pragma once

#include "output/history/store.h"

/* `rc` is 0, or why the segment could not be read. */
typedef void segment_handler(void *context, const struct store_segment *segment, int rc,
			     const struct segment_report *report);

enum store_order {
	STORE_OLDEST_FIRST,
	STORE_ANY_ORDER, /* Quicker, as it uses two threads. */
};

struct scan {
	enum store_order order;
	segment_handler *handle;
	void *context;
	struct holes holes; /* What is stored for these times is left out. */
};

/*
 * Opens only the segments in the merger's time, and at the end reports on each. One that only
 * repeats another adds nothing, and has -EEXIST for its report. Returns 0 or -ENOMEM.
 */
int store_scan(const struct store *store, struct merger *merger, struct scan scan);

/* Whole blocks leave no trace when they go, but a closed segment's name still has their times. */
bool segment_has_lost_blocks(const struct store_segment *segment,
			     const struct segment_report *report);

/* Runs `work` to its end, and for STORE_ANY_ORDER on a second thread as well. */
void scan_run_threads(enum store_order order, void *(*work)(void *context), void *context);

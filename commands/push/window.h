/* A few seconds of one segment, in the shape that the server gets them. */
#pragma once

#include "output/history/scan.h"

/*
 * A process's name is the root frame, and the only labels are unit and container: each set of
 * labels is a series, of which a tenant has few. The rows' order is the same before and after the
 * segment is compacted.
 */
struct window {
	struct profile profile; /* It has one span. */
	struct segment_report report;
	int read_error; /* Of the segment: 0 or -errno. */
};

/* `segment` is a listing of one. Returns 0 or -errno; the window needs its release either way. */
int window_read(struct window *window, const struct store *segment, int64_t since_ms,
		int64_t until_ms);
void window_release(struct window *window);

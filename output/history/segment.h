/* A segment: a file of blocks, one after another. Damage costs only the blocks that it touches. */
#pragma once

#include "output/history/block.h"
#include "output/history/holes.h"

/* What a reading found. */
struct segment_report {
	/* Over all blocks whose headers are sound, read or not. Equal if there is none. */
	int64_t start_ms;
	int64_t end_ms;
	unsigned damaged_blocks; /* A stretch of bytes that holds no header counts as one. */
	unsigned later_blocks; /* Of a version that this release does not know. */
	unsigned repeated_blocks; /* The same as an earlier one, and so left out. */
	bool ends_early; /* The last block is not all there, or not yet. */
};

static inline bool segment_is_whole(const struct segment_report *report)
{
	return !report->damaged_blocks && !report->later_blocks && !report->ends_early;
}

/* These borrow the descriptors, and return 0 or -errno. */

/* Adds what the merger selects, and decodes no block outside its time. */
int segment_read(int fd, struct merger *merger, struct segment_report *out);
/* The same, but without what is stored for the holes. */
int segment_read_around(int fd, struct holes holes, struct merger *merger,
			struct segment_report *out);
/* Looks only at the headers. */
int segment_survey(int fd, struct segment_report *out);
/*
 * Writes the same samples in larger blocks, which share their names and stacks. Refuses, with
 * -EBADMSG, a segment that it cannot read whole.
 */
int segment_compact(int fd, int output_fd);

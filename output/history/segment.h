/* A segment: a file of blocks, one after another. Damage costs only the blocks that it touches. */
#pragma once

#include "base/hash_map.h"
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
/* Looks only at the headers. */
int segment_survey(int fd, struct segment_report *out);
/*
 * Writes the same samples in larger blocks, which share their names and stacks. Refuses, with
 * -EBADMSG, a segment that it cannot read whole.
 */
int segment_compact(int fd, int output_fd);

/* The rest is for reading one segment on several threads: one walks, and any may merge. */

struct segment_walk {
	int fd; /* Borrowed. */
	uint64_t size;
	uint64_t offset;
	struct holes holes; /* What is stored for these times is left out. */
	struct block_header header; /* Of the block that ends at the offset. */
	struct segment_report report;
	struct hash_map checksums; /* Of the blocks that were given out. */
};

/* One block on its way to a merger. Its memory is used again for the next. */
struct block_reader {
	struct block_header header;
	VECTOR(uint8_t) payload;
	struct holes holes;
	struct block_codec codec;
	struct profile block;
};

/* Returns 0 or -errno, and needs its release either way. */
int segment_walk_init(struct segment_walk *walk, int fd, struct holes holes);
void segment_walk_release(struct segment_walk *walk);
/* Gives the next intact block that the selection needs. Returns 1, 0 at the end, or -ENOMEM. */
int segment_walk_next(struct segment_walk *walk, const struct selection *selection,
		      struct block_reader *out);

void block_reader_init(struct block_reader *reader);
void block_reader_release(struct block_reader *reader);
/* Returns 0 or -ENOMEM; or -EBADMSG if the block makes no sense, and it then adds nothing. */
int block_reader_merge(struct block_reader *reader, struct merger *merger);

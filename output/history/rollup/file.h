/*
 * A rollup's file: a header that ties it to its segments, and then compressed parts
 * (docs/history-format.md). The first part is the dictionary, which the rows of all others share.
 */
#pragma once

#include "base/cursor.h"
#include "output/history/store.h"

enum {
	ROLLUP_HEADER_BYTES = 56,
	ROLLUP_MAX_BYTES = 64 << 20,
};

enum rollup_part {
	ROLLUP_DICTIONARY, /* A block's payload with no samples. */
	ROLLUP_SUMS, /* Rows whose ticks are steps. */
	ROLLUP_LONG_WAITS, /* Rows as their blocks had them. Their ticks are seconds since 1970. */
	ROLLUP_PART_COUNT,
};

/* What the segments were when the rollup was made from them. */
struct rollup_origin {
	uint64_t stamp;
	uint64_t contents;
};

/* Returns 0 or -errno; -EBADMSG if this release did not write the header, for this name. */
int rollup_file_read_origin(int fd, const struct store_rollup *rollup, struct rollup_origin *out);
/* Gives all after the header. Returns 0 or -errno; -EBADMSG if it is damaged. */
int rollup_file_read_parts(int fd, const struct store_rollup *rollup, struct byte_buffer *out);
int rollup_file_write(int fd, const struct store_rollup *rollup, struct rollup_origin origin,
		      const struct byte_buffer *parts);

/* A part as the file has it. */
struct packed_part {
	enum rollup_part kind;
	/*
	 * If not empty, this has a number for all rows of a task that are waits, and one for all
	 * that are not: twice the task, plus 1 for waits. Each is added to the one before.
	 */
	struct cursor tasks;
	uint64_t plain_bytes;
	struct cursor frame;
};

/* Appends what `codec->plain` holds, and empties that. `tasks` may be NULL. */
void rollup_part_put(struct block_codec *codec, enum rollup_part kind,
		     const struct byte_buffer *tasks, int zstd_level, struct byte_buffer *out);
/* Returns false if what comes next is no part. */
bool rollup_part_next(struct cursor *parts, struct packed_part *out);
/* Gives its contents, which `codec` holds. Returns 0, -EBADMSG or -ENOMEM. */
int rollup_part_unpack(const struct packed_part *part, struct block_codec *codec,
		       struct cursor *out);

/* Appends blocks to a store, and keeps it within its limits. A store has one writer at a time. */
#pragma once

#include <sys/types.h>

#include "output/history/store.h"

struct retention {
	int64_t max_age_ms;
	uint64_t max_bytes;
};

/* Retention keeps this much of `max_bytes` free for the open segment. */
uint64_t retention_segment_bytes(uint64_t max_bytes);

struct store_writer {
	/* The caller may change these at any time. */
	struct retention retention;
	int (*compact)(int fd, int output_fd); /* segment_compact, run wherever it is safe to. */

	const char *path; /* Borrowed. */
	struct store store;
	gid_t group; /* Of new files; or -1. */
	int status_fd; /* Holds the lock. What the file says is up to the caller. */

	int fd; /* Of the open segment; or -1. */
	struct store_segment segment;
	uint64_t segment_bytes;
};

/* Makes the directory if need be. Fails with -EBUSY if it has a writer. Needs its deinit anyway. */
int store_writer_init(struct store_writer *writer, const char *path, gid_t group,
		      struct error *err);
void store_writer_deinit(struct store_writer *writer);

/*
 * Returns 0 once the block is on the disk. After a failure, the segments are as they were. If the
 * disk is full, the rollups are removed to make room.
 */
int store_writer_append(struct store_writer *writer, const uint8_t *block, size_t size);
/* Whether the open segment has reached its share of the limits, and should be closed. */
bool store_writer_segment_is_full(const struct store_writer *writer);
/* Closes and compacts the open segment, and any that a crash left open. */
void store_writer_close_segments(struct store_writer *writer);
/*
 * Removes the oldest segments and their rollups, so that the next segment has room. `now_ms`
 * decides their ages.
 */
void store_writer_expire(struct store_writer *writer, int64_t now_ms);

/* Opens an empty file of the store for writing. Returns it, or -errno. */
int store_writer_create(const struct store_writer *writer, const char *name);
void store_writer_remove_rollup(const struct store_writer *writer,
				const struct store_rollup *rollup);

/* Opens the status file for reading, and says whether a writer has it. Returns it, or -errno. */
int store_open_status(const struct store *store, bool *has_writer);

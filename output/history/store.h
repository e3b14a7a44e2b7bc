/*
 * A store: a directory of segments, and of rollups that are derived from them. Their names tell
 * their order and their times.
 */
#pragma once

#include "output/history/segment.h"

struct error;

enum {
	SEGMENT_NAME_SIZE = 64,
	/* No block begins more than this before the end of an earlier one in its segment. */
	SEGMENT_MAX_OVERLAP_MS = 3000,
};

/* As the listing found it. */
struct store_file {
	uint64_t bytes;
	uint64_t disk_bytes;
	uint64_t changed_ns; /* The ctime, which no change to the file leaves as it was. */
};

struct store_segment {
	uint64_t number;
	bool is_open; /* Still being written, or left so by a crash. Its name has no times. */
	int64_t start_ms;
	int64_t end_ms;
	struct store_file file;
	/*
	 * The clock may have been set back, so the times above need not rise with the number. These
	 * two do: they are over this closed segment and all older ones, and over it and all newer.
	 */
	int64_t latest_end_ms;
	int64_t earliest_start_ms;
};

/* Sums of all samples of a time, one for each step. The times are multiples of the step. */
struct store_rollup {
	int64_t start_ms;
	int64_t end_ms;
	int64_t step_ms;
	bool has_stacks; /* Otherwise it has only the totals of each task. */
	struct store_file file;
};

/* A listing. It takes no lock, so a writer may go on meanwhile. */
struct store {
	int fd;
	VECTOR(struct store_segment) segments; /* The oldest comes first. */
	VECTOR(struct store_rollup) rollups; /* By their starts. */
	/* If set, it takes the place of store_open_file. Two threads may call it at once. */
	int (*open_file)(void *context, size_t index);
	void *context;
};

/* What a store holds. The times are equal if that is nothing. */
struct store_extent {
	int64_t start_ms;
	int64_t end_ms;
	uint64_t disk_bytes; /* With the rollups. */
};

/* The store needs its deinit either way. */
int store_init(struct store *store, const char *path, struct error *err);
void store_deinit(struct store *store);
/* Lists the files afresh. Returns 0 or -errno. */
int store_list(struct store *store);

void store_segment_name(const struct store_segment *segment, char name[SEGMENT_NAME_SIZE]);
void store_rollup_name(const struct store_rollup *rollup, char name[SEGMENT_NAME_SIZE]);

static inline size_t store_file_count(const struct store *store)
{
	return store->segments.count + store->rollups.count;
}

/* These return a descriptor or -errno. An index counts the segments, and then the rollups. */
int store_open_file(const struct store *store, size_t index);
int store_open_segment(const struct store *store, const struct store_segment *segment);
int store_open_rollup(const struct store *store, const struct store_rollup *rollup);

/* By the times in its name, so an open one does not. */
static inline bool store_segment_overlaps(const struct store_segment *segment, int64_t start_ms,
					  int64_t end_ms)
{
	return !segment->is_open && segment->end_ms > start_ms && segment->start_ms < end_ms;
}

/* Returns the first such segment after `previous`, or of all if that is NULL; or NULL. */
const struct store_segment *store_next_overlapping(const struct store *store, int64_t start_ms,
						   int64_t end_ms,
						   const struct store_segment *previous);

/* The segments from which a rollup is made, the oldest first. */
static inline const struct store_segment *store_next_source(const struct store *store,
							    const struct store_rollup *rollup,
							    const struct store_segment *previous)
{
	return store_next_overlapping(store, rollup->start_ms, rollup->end_ms, previous);
}

/* Returns the listed rollup that has the same name, or NULL. */
const struct store_rollup *store_find_rollup(const struct store *store,
					     const struct store_rollup *wanted);
uint64_t store_disk_bytes(const struct store *store);
/* Where the closed segments begin; INT64_MAX if there is none. */
int64_t store_first_closed_ms(const struct store *store);
/* The size of the closed segments that overlap the time. */
uint64_t store_bytes_between(const struct store *store, int64_t start_ms, int64_t end_ms);
struct store_extent store_segment_extent(const struct store *store,
					 const struct store_segment *segment);
struct store_extent store_extent(const struct store *store);

/* A store: a directory of segments, whose names tell their order and their times. */
#pragma once

#include "output/history/segment.h"

struct error;

enum {
	SEGMENT_NAME_SIZE = 64,
	/* No block begins more than this before the end of an earlier one in its segment. */
	SEGMENT_MAX_OVERLAP_MS = 3000,
};

struct store_segment {
	uint64_t number;
	bool is_open; /* Still being written, or left so by a crash. Its name has no times. */
	int64_t start_ms;
	int64_t end_ms;
	uint64_t disk_bytes;
};

/* A listing. It takes no lock, so a writer may go on meanwhile. */
struct store {
	int fd;
	VECTOR(struct store_segment) segments; /* The oldest comes first. */
	/* If set, it takes the place of store_open_segment. Two threads may call it at once. */
	int (*open_segment)(void *context, size_t index);
	void *context;
};

/* What a store holds. The times are equal if that is nothing. */
struct store_extent {
	int64_t start_ms;
	int64_t end_ms;
	uint64_t disk_bytes;
};

/* The store needs its deinit either way. */
int store_init(struct store *store, const char *path, struct error *err);
void store_deinit(struct store *store);
/* Lists the segments afresh. Returns 0 or -errno. */
int store_list(struct store *store);

void store_segment_name(const struct store_segment *segment, char name[SEGMENT_NAME_SIZE]);
/* Returns a descriptor or -errno. */
int store_open_segment(const struct store *store, const struct store_segment *segment);
struct store_extent store_segment_extent(const struct store *store,
					 const struct store_segment *segment);
struct store_extent store_extent(const struct store *store);

/* `rc` is 0, or why the segment could not be read. */
typedef void segment_handler(void *context, const struct store_segment *segment, int rc,
			     const struct segment_report *report);

enum store_order {
	STORE_OLDEST_FIRST,
	/* Quicker. A callback may run on another thread, but never twice at once. */
	STORE_ANY_ORDER,
};

/*
 * Opens only the segments in the merger's time, and reports on each. One that only repeats another
 * adds nothing, and has -EEXIST for its report. Returns 0 or -ENOMEM.
 */
int store_read(const struct store *store, struct merger *merger, enum store_order order,
	       segment_handler *handle, void *context);

/* Side-band records from all CPUs, merged by time, waiting for the samples to catch up. */
#pragma once

#include "daemon/host/side_band_record.h"

struct queued_record {
	uint64_t time_ns;
	uint64_t serial; /* Keeps the order of records with the same time. */
	uint64_t
		gap_end_ns; /* Not zero if this is no record, but a time in which some were lost. */
	size_t path_offset;
	struct side_band_record record;
};

/* A zeroed queue is empty. A full one turns what it cannot take into a gap. */
struct side_band_queue {
	size_t max_bytes; /* The owner may set a limit below the usual one. */
	VECTOR(struct queued_record) records;
	size_t next;
	uint64_t serial;
	VECTOR(char) paths;
	VECTOR(char) spare_paths;
	uint64_t gap_start_ns;
	uint64_t gap_end_ns;
};

void side_band_queue_deinit(struct side_band_queue *queue);

/* Records are added between these two calls, and read outside them. */
void side_band_queue_begin(struct side_band_queue *queue);
void side_band_queue_end(struct side_band_queue *queue);

void side_band_queue_add(struct side_band_queue *queue, const struct side_band_record *record);
void side_band_queue_add_gap(struct side_band_queue *queue, uint64_t start_ns, uint64_t end_ns);

/* Returns the oldest record up to the time, or NULL. It is valid until the next begin. */
const struct queued_record *side_band_queue_take(struct side_band_queue *queue, uint64_t time_ns);

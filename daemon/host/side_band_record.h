/* The records in which perf reports mappings, forks, execs and exits (perf_event_open(2)). */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "daemon/host/mapping_report.h"

enum side_band_kind {
	SIDE_BAND_MAPPING,
	SIDE_BAND_FORK, /* Of a process or a thread. */
	SIDE_BAND_EXEC,
	SIDE_BAND_EXIT, /* Of a thread. */
	SIDE_BAND_KERNEL_CODE, /* `mapping` has its range, and its name as the path. */
	SIDE_BAND_LOST,
	SIDE_BAND_THROTTLE,
};

struct side_band_record {
	enum side_band_kind kind;
	uint64_t time_ns;
	uint32_t pid;
	uint32_t tid;
	uint32_t parent_pid;
	uint32_t parent_tid;
	uint64_t lost;
	struct mapping_report mapping;
};

/*
 * Reads a record of an event whose sample_type is PERF_SAMPLE_TIME alone. Returns false if it is
 * broken or of no interest. The result borrows the bytes.
 */
bool side_band_record_parse(const void *bytes, size_t size, bool asked_for_build_ids,
			    struct side_band_record *out);

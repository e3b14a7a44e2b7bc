/* Where the probes go in one file. It is plain data, which a confined process hands over. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/heap.h"

enum {
	MAX_FILE_SITES = 1024
};

/* What a file shows of the processes that map it. */
enum heap_trait {
	HEAP_HAS_MALLOC = 1 << 0,
	HEAP_RUNS_GO = 1 << 1,
	HEAP_RUNS_JAVA = 1 << 2,
	HEAP_RUNS_JAVASCRIPT = 1 << 3,
	HEAP_RUNS_PYTHON = 1 << 4,
	HEAP_IS_32_BIT = 1 << 5,
	HEAP_DEFIES_PROBES = 1 << 6, /* It has an allocator whose code could not be followed. */
	HEAP_IS_SANITIZED = 1 << 7, /* It has LeakSanitizer, which fails if it is traced. */
};

struct probe_plan {
	uint32_t traits;
	uint32_t count;
	/* In the order in which the probes must be set. */
	struct planned_site {
		uint64_t file_offset;
		struct heap_site site;
	} sites[MAX_FILE_SITES];
};

/* Takes over the descriptor. A file that cannot be read has an empty plan. */
void probe_plan_make(int fd, struct probe_plan *out);

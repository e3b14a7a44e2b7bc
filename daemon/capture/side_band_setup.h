/* Asking perf for its side band: records of mappings, forks, execs and exits. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	SIDE_BAND_RING_BYTES = 256 << 10
};

/* The parts that not every kernel can give. */
struct side_band_setup {
	bool build_ids; /* In place of the inode of a mapped file. */
	bool kernel_code; /* Records of BPF programs and other code that the kernel adds. */
};

/* Finds them by trying, on this thread alone. */
struct side_band_setup side_band_setup_find(void);

void side_band_setup_apply(struct side_band_setup setup, uint32_t ring_bytes,
			   struct perf_event_attr *attributes);

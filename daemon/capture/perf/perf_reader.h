/*
 * The reading end of perf's rings of samples, as one stream in order of time. It hands over the
 * same records as the BPF programs do, and lasts as long as the process.
 */
#pragma once

#include "daemon/capture/perf/perf_setup.h"

struct perf_reader;

struct perf_losses {
	uint64_t records;
	uint64_t throttles;
};

int perf_reader_new(const struct perf_setup *setup, const struct sampler *sampler,
		    const struct capture_link *opener, struct perf_reader **out, struct error *err);

/* Takes the descriptor. A CPU that has a ring keeps it. Returns 0 or -errno. */
int perf_reader_add_ring(struct perf_reader *reader, int cpu, int fd);
/* Maps those that were added, as large as locked memory allows. Returns 0 or -errno. */
int perf_reader_map_rings(struct perf_reader *reader);
/* Becomes readable when a ring is filling. */
int perf_reader_wakeup_fd(const struct perf_reader *reader);
/* As perf_tasks_adopt. */
void perf_reader_adopt(struct perf_reader *reader, uint32_t pid);

/* As feed_read. A sample that waits for a deferred callchain comes late. */
uint64_t perf_reader_read(struct perf_reader *reader, sample_handler *handler, void *context);
/* From now on, a read that empties the rings also hands over the samples that still wait. */
void perf_reader_stop(struct perf_reader *reader);
/* Since the last call. */
struct perf_losses perf_reader_take_losses(struct perf_reader *reader);

/*
 * The reading end of perf's rings of samples, as one stream in order of time. It hands over the
 * same records as sample_ring.h does, and lasts as long as the process.
 */
#pragma once

#include "daemon/capture/bpf/sample_ring.h"
#include "daemon/capture/perf/perf_setup.h"
#include "daemon/capture/perf/perf_tasks.h"
#include "daemon/host/cgroup_rules.h"

struct perf_reader;

struct perf_losses {
	uint64_t records;
	uint64_t throttles;
};

struct perf_target {
	enum target_kind kind;
	const struct cgroup_rules *cgroups;
	unsigned rate_hz;
};

int perf_reader_new(const struct perf_setup *setup, struct perf_target target,
		    struct task_source source, struct perf_reader **out, struct error *err);

/* Takes the descriptor. A CPU that has a ring keeps it. Returns 0 or -errno. */
int perf_reader_add_ring(struct perf_reader *reader, int cpu, int fd);
/* Maps those that were added, as large as locked memory allows. Returns 0 or -errno. */
int perf_reader_map_rings(struct perf_reader *reader);
/* Becomes readable when a ring is filling. */
int perf_reader_wakeup_fd(const struct perf_reader *reader);
/* As perf_tasks_adopt. */
void perf_reader_adopt(struct perf_reader *reader, uint32_t pid);

/* As sample_ring_read. A sample that waits for a deferred callchain comes late. */
uint64_t perf_reader_read(struct perf_reader *reader, sample_handler *handler, void *context);
/* Hands over those that still wait. */
void perf_reader_flush(struct perf_reader *reader, sample_handler *handler, void *context);
/* Since the last call. */
struct perf_losses perf_reader_take_losses(struct perf_reader *reader);

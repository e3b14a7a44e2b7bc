/* The worker's way to targets' files: it asks the opener, and exits if the opener is gone. */
#pragma once

#include "daemon/capture/perf/perf_events.h"
#include "daemon/host/target_access.h"
#include "daemon/host/task_facts.h"

struct remote_access {
	struct target_access access;
	int channel;
};

void remote_access_init(struct remote_access *remote, int channel, struct activity *activity);
/* Serves as a timer_source, with the remote_access as the context. */
int remote_access_open_timer(void *remote, int cpu);
/* As sleepers_collect. */
int remote_access_collect_sleepers(const struct remote_access *remote, uint64_t end_ns);

/* Without BPF: the calls of perf_events.h, and those of a task_source. */
int remote_access_open_ring(const struct remote_access *remote, int cpu);
int remote_access_attach(const struct remote_access *remote);
struct perf_totals remote_access_stop_events(const struct remote_access *remote);
bool remote_access_describe_task(void *remote, uint32_t pid, uint32_t tid, struct task_facts *out);
void remote_access_find_cgroup(void *remote, uint64_t id, char out[SAMPLE_MAX_CGROUP_BYTES]);

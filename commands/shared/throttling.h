/* The time for which a CPU quota held a target back, from the cpu.stat of its cgroups. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

/* A zeroed one watches nothing. */
struct throttling {
	VECTOR(struct throttled_cgroup {
		char *stat_path;
		uint64_t start_ns;
	}) cgroups;
};

/* Both watch the cgroups above too, since a quota there holds back all below it. */
void throttling_watch_process(struct throttling *throttling, uint32_t pid);
void throttling_watch_cgroup(struct throttling *throttling, const char *path);

/* Since the watching began, in the cgroup that was held back most. It is summed over the CPUs. */
uint64_t throttling_ns(const struct throttling *throttling);
void throttling_deinit(struct throttling *throttling);

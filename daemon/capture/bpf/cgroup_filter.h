/* The map by which the BPF programs decide whether a cgroup is sampled. */
#pragma once

#include "daemon/host/cgroup_rules.h"

/*
 * Replaces the rules while the programs run. At no moment, and after no failure, is a cgroup
 * sampled that both the old and the new rules leave out.
 */
int cgroup_filter_set(int map_fd, const struct cgroup_rules *rules, struct error *err);

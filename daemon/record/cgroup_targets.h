/* Finds the cgroups that --cgroup, --unit, --container or --pod stands for. */
#pragma once

#include "daemon/capture/cgroup_rules.h"
#include "daemon/cli/options.h"

/* Adds rules that include them, if one of those options is given. Fails if there are none. */
int cgroup_targets_include(struct cgroup_rules *rules, const struct target_options *chosen,
			   struct error *err);

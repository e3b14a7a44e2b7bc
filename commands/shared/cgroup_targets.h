/* Finds the cgroups that --cgroup, --unit, --container or --pod stands for. */
#pragma once

#include "commands/shared/options.h"
#include "daemon/host/cgroup_rules.h"

/* Adds rules that include them, if one of those options is given. Fails if there are none. */
int cgroup_targets_include(struct cgroup_rules *rules, const struct target_options *chosen,
			   struct error *err);

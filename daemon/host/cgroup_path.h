/* What the path of a cgroup says about its processes, by the habits of systemd and of runtimes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "daemon/host/workload.h"

enum {
	CGROUP_NAME_SIZE = 256
};

/* Each is "" if the path has none. */
struct cgroup_names {
	/* The host's unit. For a container that is in none, its own is given, as CONTAINER/UNIT. */
	char unit[2 * CGROUP_NAME_SIZE];
	struct workload_ids ids;
};

void cgroup_path_names(const char *path, struct cgroup_names *out);

/* Whether the cgroup is `top` or below it. Slashes at the ends of `top` do not matter. */
bool cgroup_path_is_under(const char *path, const char *top);
/*
 * Whether the cgroup is in the unit or slice. A name with no suffix stands for the service or the
 * scope, and for each instance of a template: "postgresql" takes postgresql@15-main.service.
 * A container's own units are not the host's, and are named as CONTAINER/UNIT.
 */
bool cgroup_path_is_in_unit(const char *path, const char *unit);
/* The same, but the unit may be the host's or any container's. */
bool cgroup_path_is_in_any_unit(const char *path, const char *unit);

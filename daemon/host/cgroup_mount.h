/*
 * The one hierarchy of cgroups that cairn goes by. That is version 2 if it is mounted. Otherwise it
 * is the version 1 hierarchy that tells most: systemd's has units as well as containers.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/sample.h"

#define USUAL_CGROUP_MOUNT "/sys/fs/cgroup"

enum {
	CGROUP_MOUNT_SIZE = 1024
};

struct cgroup_mount {
	char directory[CGROUP_MOUNT_SIZE];
	char top[CGROUP_MOUNT_SIZE]; /* The mounted cgroup, as /proc/PID/cgroup would have it. */
	/* If `top` lies above cairn's cgroup namespace: the way down from it to that one's root. */
	char namespace_root[CGROUP_MOUNT_SIZE];
	const char *controller; /* As /proc/PID/cgroup has it; "" for version 2. */
	uint32_t hierarchy; /* The kernel's number for it; 0 for version 2. */
	uint64_t root_id; /* The kernel's number for the cgroup that paths start from. */
};

/* If none is mounted, it returns false and describes the usual mount of version 2. */
bool cgroup_mount_find(struct cgroup_mount *out);
/* Finds where a controller of version 1, or with "" all of version 2, is mounted. */
bool cgroup_mount_of_controller(const char *controller, char out[CGROUP_MOUNT_SIZE]);
bool cgroup_mount_is_version_1(const char *directory);

/* Whether perf's cgroups are these. They are not if its controller has a hierarchy of its own. */
bool cgroup_mount_is_known_to_perf(const struct cgroup_mount *mount);

struct cgroup_membership {
	uint32_t hierarchy;
	char path[SAMPLE_MAX_CGROUP_BYTES]; /* As a sample has it, with a '/' at its end. */
};

/* Reads a process's line for the controller. Returns false if there is none. */
bool cgroup_membership_read(uint32_t pid, const char *controller, struct cgroup_membership *out);
/* Gives the path that BPF would give for the process, which starts from the mount; or "". */
void cgroup_mount_path_of(const struct cgroup_mount *mount, uint32_t pid,
			  char out[SAMPLE_MAX_CGROUP_BYTES]);

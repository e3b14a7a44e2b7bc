/* The cgroups that exist now. Paths start from the mount that cgroup_mount.h finds. */
#pragma once

#include <stdint.h>

#include "daemon/host/cgroup_rules.h"

/* Returns the cgroup's path, given that or its directory. */
const char *cgroup_tree_strip_mount(const char *path);
bool cgroup_tree_has(const char *path);

/* Adds a rule that includes the cgroup, and fails if it does not exist. */
int cgroup_tree_include_path(struct cgroup_rules *rules, const char *path, struct error *err);
/* Includes the topmost cgroups that match. Returns how many they are, or -errno. */
int cgroup_tree_include_matching(struct cgroup_rules *rules,
				 bool (*matches)(void *context, const char *path), void *context,
				 struct error *err);

/* Visits the processes in the cgroup and below it. */
void cgroup_tree_visit_processes(const char *path, void (*visit)(void *context, uint32_t pid),
				 void *context);

/*
 * Visits the topmost cgroups that are included with all below them, until `visit` returns -errno.
 * One that has an exclusion below it is not among them, though its other children are.
 */
int cgroup_tree_visit_included(const struct cgroup_rules *rules,
			       int (*visit)(void *context, const char *directory, uint64_t id),
			       void *context);
/* Gives the path as a sample has it, or "". */
void cgroup_tree_find_path(uint64_t id, char out[SAMPLE_MAX_CGROUP_BYTES]);

/* Where both versions are mounted, older runtimes may put a container only in version 1. */
void cgroup_tree_warn_of_unseen_containers(void);

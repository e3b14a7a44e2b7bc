/*
 * Which cgroups to sample. A rule covers a cgroup and those below it, and the nearest one decides.
 * What no rule covers is sampled only if no rule includes anything. A zeroed set has no rules.
 */
#pragma once

#include "base/vector.h"
#include "bpf/sample.h"

struct error;

struct cgroup_rule {
	char path[CGROUP_RULE_BYTES]; /* Begins and ends with '/'. */
	bool is_included;
};

struct cgroup_rules {
	VECTOR(struct cgroup_rule) list;
};

void cgroup_rules_deinit(struct cgroup_rules *rules);

/* Takes a path as in /proc/PID/cgroup, or a directory. The cgroup need not exist. */
int cgroup_rules_add(struct cgroup_rules *rules, const char *path, bool is_included,
		     struct error *err);
void cgroup_rules_drop_included(struct cgroup_rules *rules);
bool cgroup_rules_include_the_rest(const struct cgroup_rules *rules);

struct cgroup_ruling {
	bool is_included;
	bool differs_below; /* A rule for a cgroup below this one says otherwise. */
};

struct cgroup_ruling cgroup_rules_apply(const struct cgroup_rules *rules, const char *path);

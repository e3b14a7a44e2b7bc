/*
 * A task's cgroup, by its path. A path names the same service after a restart, when the
 * cgroup is a new one, and is still there to read when the cgroup is long gone.
 */
#pragma once

#include <bpf/bpf_core_read.h>

#include "bpf/draft.bpf.h"

enum {
	MAX_CGROUP_HIERARCHIES = 32,
	MAX_CGROUP_NAME_BYTES = 256,
	/* In place of a depth. */
	CGROUP_IS_OUTSIDE = -1,
	CGROUP_IS_TOO_DEEP = -2,
};

/* Paths that end in '/', each with a cgroup_rule_value. The longest that matches decides. */
struct {
	__uint(type, BPF_MAP_TYPE_LPM_TRIE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 2 * (MAX_CGROUP_RULES + 2)); /* The old and the new, in a reload. */
	__uint(key_size, sizeof(struct cgroup_rule_key));
	__uint(value_size, 1);
} cgroup_rules SEC(".maps");

/* A task's css_set lists its cgroup in each hierarchy. Returns the one asked for, or 0. */
GLOBAL_FUNCTION __u64 find_version_1_cgroup(__u64 set_address, __u64 hierarchy)
{
	struct list_head *head =
		(void *)set_address + bpf_core_field_offset(struct css_set, cgrp_links);
	struct list_head *node = BPF_CORE_READ(head, next);

	for (int i = 0; i < MAX_CGROUP_HIERARCHIES && node != head; i++) {
		struct cgrp_cset_link *link =
			(void *)node - bpf_core_field_offset(struct cgrp_cset_link, cgrp_link);
		struct cgroup *cgroup = BPF_CORE_READ(link, cgrp);

		if (BPF_CORE_READ(cgroup, root, hierarchy_id) == hierarchy)
			return (__u64)cgroup;
		node = BPF_CORE_READ(node, next);
	}
	return 0;
}

/* Notes the names on the way up to `root_id`. Returns how many there are, or a CGROUP_IS_*. */
GLOBAL_FUNCTION int climb_cgroups(struct cgroup_draft *path, __u64 cgroup_address, __u64 root_id)
{
	struct cgroup *cgroup = (struct cgroup *)cgroup_address;

	for (int depth = 0; path && depth < MAX_CGROUP_DEPTH; depth++) {
		struct kernfs_node *node = BPF_CORE_READ(cgroup, kn);

		if (BPF_CORE_READ(node, id) == root_id)
			return depth;
		path->names[depth] = (__u64)BPF_CORE_READ(node, name);
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
		if (!cgroup)
			return CGROUP_IS_OUTSIDE;
	}
	return CGROUP_IS_TOO_DEEP;
}

GLOBAL_FUNCTION int append_cgroup_name(struct cgroup_draft *path, __u32 index)
{
	if (!path)
		return 0;

	__u64 length = path->length;
	if (length >= SAMPLE_MAX_CGROUP_BYTES)
		return 0;

	long size = bpf_probe_read_kernel_str(path->text + length, MAX_CGROUP_NAME_BYTES,
					      (void *)path->names[index % MAX_CGROUP_DEPTH]);
	__u64 end = length + size;
	barrier_var(end);
	if (size > 0 && end - 1 < SAMPLE_MAX_CGROUP_BYTES) {
		path->text[end - 1] = '/';
		path->length = end;
	} else {
		path->depth = 0;
	}
	return 0;
}

/* Being global, it spares the verifier a pass over the rest of the program for each depth. */
GLOBAL_FUNCTION int append_cgroup_names(struct cgroup_draft *path)
{
	for (int i = 0; path && i < MAX_CGROUP_DEPTH && i < path->depth; i++)
		append_cgroup_name(path, path->depth - 1 - i);
	return 0;
}

/* A path that is too long becomes that of an ancestor, which is still longer than any rule. */
static __always_inline void read_cgroup_path(struct cgroup_draft *path, struct task_struct *task,
					     __u64 hierarchy, __u64 root_id)
{
	struct css_set *set = BPF_CORE_READ(task, cgroups);
	__u64 cgroup = hierarchy ? find_version_1_cgroup((__u64)set, hierarchy) :
				   (__u64)BPF_CORE_READ(set, dfl_cgrp);

	path->depth = climb_cgroups(path, cgroup, root_id);
	__builtin_memcpy(path->text, OUTSIDE_CGROUP_PATH, 4);
	path->length = path->depth < 0 ? 4 : 1;
	append_cgroup_names(path);
}

static __always_inline bool cgroup_is_included(struct cgroup_draft *path)
{
	path->key_bits = 8 * (path->length < CGROUP_RULE_BYTES ? path->length : CGROUP_RULE_BYTES);

	const __u8 *rule = bpf_map_lookup_elem(&cgroup_rules, &path->key_bits);
	return rule &&
	       *rule >= (path->depth == CGROUP_IS_TOO_DEEP ? CGROUP_ALL_INCLUDED : CGROUP_INCLUDED);
}

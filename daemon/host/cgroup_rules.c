#include "daemon/host/cgroup_rules.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "daemon/host/cgroup_path.h"
#include "daemon/host/cgroup_tree.h"

void cgroup_rules_deinit(struct cgroup_rules *rules)
{
	vector_deinit(&rules->list);
}

static int normalize(const char *given, char out[CGROUP_RULE_BYTES], struct error *err)
{
	const char *path = cgroup_tree_strip_mount(given);
	size_t used = 0;

	out[used++] = '/';
	for (size_t length; (length = strcspn(path += strspn(path, "/"), "/")); path += length) {
		if (strspn(path, ".") == length || strcspn(path, "*?") < length)
			return error_set(
				err, -EINVAL,
				"a cgroup's path takes no '..' and no wildcards, as in '%s'; name a parent to get all below it",
				given);
		if (used + length + 1 >= CGROUP_RULE_BYTES)
			return error_set(
				err, -ENAMETOOLONG,
				"the cgroup '%.60s...' is longer than %d bytes; name its parent",
				given, CGROUP_RULE_BYTES - 2);
		used += snprintf(out + used, CGROUP_RULE_BYTES - used, "%.*s/", (int)length, path);
	}
	out[used] = '\0';
	return 0;
}

int cgroup_rules_add(struct cgroup_rules *rules, const char *path, bool is_included,
		     struct error *err)
{
	struct cgroup_rule rule = { .is_included = is_included };
	int rc = normalize(path, rule.path, err);
	if (rc < 0)
		return rc;

	for (size_t i = 0; i < rules->list.count; i++) {
		const struct cgroup_rule *other = &rules->list.items[i];

		if (strcmp(other->path, rule.path) == 0 && other->is_included != is_included)
			return error_set(
				err, -EINVAL,
				"the cgroup '%s' is both included and excluded; choose one", path);
	}
	if (rules->list.count == MAX_CGROUP_RULES)
		return error_set(err, -E2BIG, "more than %d cgroups are named; name their parents",
				 MAX_CGROUP_RULES);
	return vector_push(&rules->list, rule) ? 0 : error_no_memory(err);
}

void cgroup_rules_drop_included(struct cgroup_rules *rules)
{
	size_t kept = 0;

	for (size_t i = 0; i < rules->list.count; i++)
		if (!rules->list.items[i].is_included)
			rules->list.items[kept++] = rules->list.items[i];
	rules->list.count = kept;
}

bool cgroup_rules_include_the_rest(const struct cgroup_rules *rules)
{
	for (size_t i = 0; i < rules->list.count; i++)
		if (rules->list.items[i].is_included)
			return false;
	return true;
}

struct cgroup_ruling cgroup_rules_apply(const struct cgroup_rules *rules, const char *path)
{
	bool is_included = cgroup_rules_include_the_rest(rules), is_below[2] = { false, false };
	size_t longest = 0;

	if (cgroup_path_is_under(path, OUTSIDE_CGROUP_PATH))
		return (struct cgroup_ruling){ is_included, false };
	for (size_t i = 0; i < rules->list.count; i++) {
		const struct cgroup_rule *rule = &rules->list.items[i];

		if (!cgroup_path_is_under(path, rule->path)) {
			is_below[rule->is_included] |= cgroup_path_is_under(rule->path, path);
		} else if (strlen(rule->path) > longest) {
			longest = strlen(rule->path);
			is_included = rule->is_included;
		}
	}
	return (struct cgroup_ruling){ is_included, is_below[!is_included] };
}

#include "daemon/record/cgroup_targets.h"

#include <string.h>

#include "base/error.h"
#include "daemon/access/node_names.h"
#include "daemon/capture/cgroup_tree.h"
#include "daemon/process/cgroup_path.h"

struct search {
	const char *wanted;
	enum container_match match;
	struct pod_choice pod;
	/* Of the cgroup in hand. */
	struct cgroup_names names;
	struct workload_names node_names;
};

static struct workload describe(struct search *search, const char *path)
{
	const struct workload_ids *ids = &search->names.ids;

	cgroup_path_names(path, &search->names);
	node_names_find(ids, &search->node_names);
	return (struct workload){ ids->container, search->node_names.container, ids->pod,
				  search->node_names.pod };
}

static bool is_in_unit(void *search, const char *path)
{
	return cgroup_path_is_in_unit(path, ((struct search *)search)->wanted);
}

static int include_unit(struct cgroup_rules *rules, const char *unit, struct error *err)
{
	int count = cgroup_tree_include_matching(rules, is_in_unit,
						 &(struct search){ .wanted = unit }, err);

	if (count == 0)
		return error_set(
			err, -ENOENT,
			"no unit '%s' is running; systemctl list-units shows those that are, and one in a container is named CONTAINER/UNIT",
			unit);
	return count < 0 ? count : 0;
}

static bool is_in_container(void *context, const char *path)
{
	struct search *search = context;

	return workload_match_container(describe(search, path), search->wanted) == search->match;
}

static int include_container(struct cgroup_rules *rules, const char *wanted, struct error *err)
{
	struct search search = { .wanted = wanted, .match = CONTAINER_IS_NAMED_SO };
	int count = cgroup_tree_include_matching(rules, is_in_container, &search, err);

	if (count != 0)
		return count < 0 ? count : 0;
	search.match = CONTAINER_ID_BEGINS_SO;
	count = cgroup_tree_include_matching(rules, is_in_container, &search, err);
	if (count == 0)
		return error_set(
			err, -ENOENT,
			"no running container's ID begins with '%s', and none is known by that name; give the ID, as docker ps or crictl ps shows it",
			wanted);
	if (count > 1)
		return error_set(err, -EINVAL,
				 "%d containers' IDs begin with '%s'; give more of it", count,
				 wanted);
	return count < 0 ? count : 0;
}

static bool is_in_pod(void *context, const char *path)
{
	struct search *search = context;

	return pod_choice_takes(&search->pod, describe(search, path), search->wanted);
}

static int include_pod(struct cgroup_rules *rules, const char *wanted, struct error *err)
{
	struct search search = { .wanted = wanted };
	int count = cgroup_tree_include_matching(rules, is_in_pod, &search, err);

	if (count == 0)
		return error_set(
			err, -ENOENT,
			"no pod '%s' is running on this node; ls /var/log/pods shows each as NAMESPACE_NAME_UID",
			wanted);
	return count < 0 ? count : pod_choice_check(&search.pod, err);
}

int cgroup_targets_include(struct cgroup_rules *rules, const struct target_options *chosen,
			   struct error *err)
{
	if (chosen->cgroup)
		return cgroup_tree_include_path(rules, chosen->cgroup, err);
	if (chosen->unit)
		return include_unit(rules, chosen->unit, err);
	if (chosen->container)
		return include_container(rules, chosen->container, err);
	return chosen->pod ? include_pod(rules, chosen->pod, err) : 0;
}

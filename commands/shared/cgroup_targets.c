#include "commands/shared/cgroup_targets.h"

#include <string.h>

#include "base/container_id.h"
#include "base/error.h"
#include "daemon/host/cgroup_path.h"
#include "daemon/host/cgroup_tree.h"
#include "daemon/host/node_names.h"

struct search {
	const char *wanted;
	struct container_choice container;
	struct pod_choice pod;
	/* Of the cgroup in hand. */
	struct workload_ids ids;
	struct workload_names names;
};

/* Asking the node takes time, so the cgroups below a container share one answer. */
static struct workload describe(struct search *search, const struct workload_ids *ids)
{
	if (strcmp(ids->container, search->ids.container) != 0 ||
	    strcmp(ids->pod, search->ids.pod) != 0) {
		search->ids = *ids;
		node_names_find(ids, &search->names);
	}
	return (struct workload){ search->ids.container, search->names.container, search->ids.pod,
				  search->names.pod };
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

static bool has_name(void *context, const char *path)
{
	struct search *search = context;
	struct cgroup_names found;

	cgroup_path_names(path, &found);
	return workload_match_container(describe(search, &found.ids), search->wanted) ==
	       CONTAINER_IS_NAMED_SO;
}

static bool has_start_of_id(void *context, const char *path)
{
	struct search *search = context;
	struct cgroup_names found;

	cgroup_path_names(path, &found);
	struct workload unnamed = { found.ids.container, "", "", "" };
	return workload_match_container(unnamed, search->wanted) != CONTAINER_DIFFERS &&
	       container_choice_takes(&search->container, describe(search, &found.ids),
				      search->wanted);
}

/* As in container tools, a name wins over the start of an ID. */
static int include_container(struct cgroup_rules *rules, const char *wanted, struct error *err)
{
	struct search search = { .wanted = wanted };
	bool looks_like_id = strspn(wanted, "0123456789abcdef") >= SHORT_CONTAINER_ID_LENGTH;
	/* For a usual ID, the order is the other way round: that spares looking up every name. */
	int count = cgroup_tree_include_matching(rules, looks_like_id ? has_start_of_id : has_name,
						 &search, err);

	if (count == 0)
		count = cgroup_tree_include_matching(
			rules, looks_like_id ? has_name : has_start_of_id, &search, err);
	if (count == 0)
		return error_set(
			err, -ENOENT,
			"no running container's ID begins with '%s', and none is known by that name; give the ID, as docker ps or crictl ps shows it",
			wanted);
	return count < 0 ? count : container_choice_check(&search.container, wanted, err);
}

static bool is_in_pod(void *context, const char *path)
{
	struct search *search = context;
	struct cgroup_names found;

	cgroup_path_names(path, &found);
	found.ids.container[0] = '\0';
	return pod_choice_takes(&search->pod, describe(search, &found.ids), search->wanted);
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

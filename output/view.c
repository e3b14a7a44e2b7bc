#include "output/view.h"

#include <stdio.h>

#include "base/container_id.h"

void view_trim_task(const struct view *view, struct profile_task *task)
{
	bool shows_container = view->grouping == GROUP_BY_CONTAINER;
	bool shows_pod = view->grouping == GROUP_BY_POD || shows_container;
	bool is_shown[LABEL_COUNT] = { [LABEL_PROCESS] = true,
				       [LABEL_THREAD] = view->threads,
				       [LABEL_COMMAND] = view->grouping == GROUP_BY_COMMAND,
				       [LABEL_CGROUP] = view->grouping == GROUP_BY_CGROUP,
				       [LABEL_UNIT] = view->grouping == GROUP_BY_UNIT,
				       [LABEL_CONTAINER] = shows_container,
				       [LABEL_CONTAINER_NAME] = shows_container,
				       [LABEL_POD] = shows_pod,
				       [LABEL_POD_NAME] = shows_pod };

	if (view->grouping != GROUP_BY_PID)
		task->pid = 0;
	for (size_t i = 0; i < LABEL_COUNT; i++)
		if (!is_shown[i] && !view->keeps_labels)
			task->labels[i] = 0;
}

static const char *label_or(const struct profile *profile, const struct profile_task *task,
			    enum task_label label, const char *otherwise)
{
	return task->labels[label] ? profile_string(profile, task->labels[label]) : otherwise;
}

static const char *pod_of(const struct profile *profile, const struct profile_task *task)
{
	return label_or(profile, task, LABEL_POD_NAME, label_or(profile, task, LABEL_POD, ""));
}

/* Every pod of a deployment has a container of the same name, so the pod's comes first. */
static const char *container_group(const struct profile *profile, const struct profile_task *task,
				   char buffer[GROUP_NAME_SIZE])
{
	const char *id = label_or(profile, task, LABEL_CONTAINER, ""), *pod = pod_of(profile, task);
	const char *name = label_or(profile, task, LABEL_CONTAINER_NAME, "");

	if (name[0])
		snprintf(buffer, GROUP_NAME_SIZE, "container:%s%s%s", pod, pod[0] ? "/" : "", name);
	else
		snprintf(buffer, GROUP_NAME_SIZE, "container:%.*s", container_id_shown_length(id),
			 id);
	return id[0] ? buffer : "[no container]";
}

const char *group_name(const struct profile *profile, const struct profile_task *task,
		       enum grouping grouping, char buffer[GROUP_NAME_SIZE])
{
	const uint32_t *labels = task->labels;

	switch (grouping) {
	case GROUP_BY_PID:
		snprintf(buffer, GROUP_NAME_SIZE, PID_GROUP_PREFIX "%u", task->pid);
		return buffer;
	case GROUP_BY_COMMAND:
		return profile_string(
			profile, labels[labels[LABEL_COMMAND] ? LABEL_COMMAND : LABEL_PROCESS]);
	case GROUP_BY_UNIT:
		return label_or(profile, task, LABEL_UNIT, "[no unit]");
	case GROUP_BY_CONTAINER:
		return container_group(profile, task, buffer);
	case GROUP_BY_POD:
		snprintf(buffer, GROUP_NAME_SIZE, "pod:%s", pod_of(profile, task));
		return labels[LABEL_POD] ? buffer : "[no pod]";
	case GROUP_BY_CGROUP:
		return label_or(profile, task, LABEL_CGROUP, "[no cgroup]");
	default:
		return NULL;
	}
}

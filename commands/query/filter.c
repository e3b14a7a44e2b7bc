#include "commands/query/filter.h"

#include <string.h>

#include "base/array.h"
#include "base/edit_distance.h"
#include "base/log.h"
#include "bpf/sample.h"
#include "daemon/host/cgroup_path.h"

void filter_deinit(struct filter *filter)
{
	vector_deinit(&filter->target.pids);
}

static bool has_pid(const struct target_options *target, uint32_t pid)
{
	for (size_t i = 0; i < target->pids.count; i++)
		if (target->pids.items[i] == pid)
			return true;
	return target->pids.count == 0;
}

int filter_check_choices(const struct filter *filter, struct error *err)
{
	int rc = pod_choice_check(&filter->pod, err);

	return rc < 0 ? rc :
			container_choice_check(&filter->container, filter->target.container, err);
}

/* With --container, --pod or --cgroup, the unit may be a container's own. */
static bool is_in_unit(const struct target_options *target, const char *cgroup)
{
	if (target->container || target->pod || target->cgroup)
		return cgroup_path_is_in_any_unit(cgroup, target->unit);
	return cgroup_path_is_in_unit(cgroup, target->unit);
}

/* Returns the first check that the task fails, or FILTER_CHECK_COUNT. */
static enum filter_check find_mismatch(struct filter *filter, const struct profile *from,
				       const struct profile_task *task)
{
	const struct target_options *target = &filter->target;
	const char *cgroup = profile_string(from, task->labels[LABEL_CGROUP]);
	const char *name = profile_string(from, task->labels[LABEL_PROCESS]);
	struct workload workload = { profile_string(from, task->labels[LABEL_CONTAINER]),
				     profile_string(from, task->labels[LABEL_CONTAINER_NAME]),
				     profile_string(from, task->labels[LABEL_POD]),
				     profile_string(from, task->labels[LABEL_POD_NAME]) };

	if (target->cgroup && !cgroup_path_is_under(cgroup, target->cgroup))
		return FILTER_CHECK_CGROUP;
	if (target->pod && !pod_choice_takes(&filter->pod, workload, target->pod))
		return FILTER_CHECK_POD;
	if (target->container &&
	    !container_choice_takes(&filter->container, workload, target->container))
		return FILTER_CHECK_CONTAINER;
	if (target->unit && !is_in_unit(target, cgroup))
		return FILTER_CHECK_UNIT;
	/* The kernel keeps only the start of a name. */
	if (!has_pid(target, task->pid) ||
	    (filter->process_name &&
	     strncmp(name, filter->process_name, SAMPLE_NAME_SIZE - 1) != 0))
		return FILTER_CHECK_PROCESS;
	return FILTER_CHECK_COUNT;
}

/* The option that the tasks which got furthest failed, and its value. That is NULL for -p. */
static const char *failed_option(const struct filter *filter, const char **out_value)
{
	static const char *const options[] = { "--cgroup", "--pod", "--container", "--unit",
					       "--comm" };
	const struct target_options *target = &filter->target;
	const char *values[] = { target->cgroup, target->pod, target->container, target->unit,
				 target->pids.count ? NULL : filter->process_name };

	*out_value = values[filter->furthest_check];
	return options[filter->furthest_check];
}

static int compare_others(const void *left, const void *right)
{
	const struct other_name *a = left, *b = right;

	return compare_u64(a->pid, b->pid) ?: strcmp(a->text, b->text);
}

/* A name is near if at most a third of what was typed has to change. */
static void note_if_nearest(struct filter *filter, const struct other_name *name)
{
	const char *typed;

	failed_option(filter, &typed);

	size_t edits = typed ? edits_to_start_of(typed, name->text) : SIZE_MAX;
	if (typed && edits <= strlen(typed) / 3 &&
	    (!filter->nearest.text[0] || (compare_u64(edits, filter->nearest_edits) ?:
						  compare_others(name, &filter->nearest)) < 0)) {
		filter->nearest = *name;
		filter->nearest_edits = edits;
	}
}

static void list_other(struct filter *filter, const struct other_name *name)
{
	size_t at = 0;

	/* It can take the place of the same name, or else a free place, or else the last. */
	while (at < filter->other_count && at < MAX_LISTED_OTHERS &&
	       strcmp(filter->others[at].text, name->text) != 0)
		at++;
	if (at < filter->other_count && compare_others(name, &filter->others[at]) >= 0)
		return;
	filter->other_count += at == filter->other_count;
	filter->others[at] = *name;
	qsort(filter->others, filter->other_count, sizeof(*name), compare_others);
}

static void note_other(struct filter *filter, const struct profile *from,
		       const struct profile_task *task, enum filter_check failed)
{
	static const enum grouping groupings[FILTER_CHECK_COUNT] = {
		[FILTER_CHECK_CGROUP] = GROUP_BY_CGROUP,
		[FILTER_CHECK_POD] = GROUP_BY_POD,
		[FILTER_CHECK_CONTAINER] = GROUP_BY_CONTAINER,
		[FILTER_CHECK_UNIT] = GROUP_BY_UNIT,
	};
	char buffer[GROUP_NAME_SIZE];

	if (failed > filter->furthest_check) {
		filter->furthest_check = failed;
		filter->other_count = 0;
		filter->nearest.text[0] = '\0';
	}
	if (filter->took_any || failed < filter->furthest_check)
		return;

	const char *text = group_name(from, task, groupings[failed], buffer) ?:
				   profile_string(from, task->labels[LABEL_PROCESS]);
	if (failed == FILTER_CHECK_PROCESS && filter->target.pids.count) {
		snprintf(buffer, sizeof(buffer), "%u (%s)", task->pid, text);
		text = buffer;
	} else if (text == buffer) {
		/* As the option takes it, without "container:" or "pod:". */
		text = strchr(buffer, ':') + 1;
	}

	struct other_name name = { .pid = task->pid };
	snprintf(name.text, sizeof(name.text), "%s", text);
	note_if_nearest(filter, &name);
	list_other(filter, &name);
}

bool filter_choose(void *context, const struct profile *from, struct profile_task *task)
{
	struct filter *filter = context;
	enum filter_check mismatch = find_mismatch(filter, from, task);

	if (mismatch != FILTER_CHECK_COUNT) {
		note_other(filter, from, task, mismatch);
		return false;
	}
	filter->took_any = true;
	view_trim_task(filter->view, task);
	return true;
}

bool filter_log_mismatch(const struct filter *filter)
{
	char list[2048] = "";
	size_t used = 0;

	if (filter->took_any || filter->other_count == 0)
		return false;
	for (size_t i = 0; i < filter->other_count && used < sizeof(list); i++)
		used += snprintf(list + used, sizeof(list) - used, "%s%s", i ? ", " : "",
				 i == MAX_LISTED_OTHERS ? "..." : filter->others[i].text);
	log_line("no sample in that range matches; it has: %s", list);

	const char *typed, *option = failed_option(filter, &typed);
	if (filter->nearest.text[0])
		log_line("warning: %s '%s' matches nothing; did you mean '%s'?", option, typed,
			 filter->nearest.text);
	else if (typed)
		log_line("warning: %s '%s' matches nothing; it is misspelt, or was idle then",
			 option, typed);
	return true;
}

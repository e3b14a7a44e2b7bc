#include "daemon/pipeline/task_labels.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/scoped.h"
#include "daemon/host/cgroup_path.h"

enum {
	COMMAND_LABEL_SIZE = 1000,
	MAX_WORKLOADS = 1024,
};

/*
 * A container's name may be written after it starts, or changed. The node is asked again whenever
 * the container has been known for twice as long, within these bounds.
 */
#define MIN_NAME_LIFE_NS (100 * NS_PER_MS)
#define MAX_NAME_LIFE_NS (300 * NS_PER_SECOND)

struct known_workload {
	struct workload_ids ids;
	struct workload_names names;
	uint64_t first_seen_ns;
	uint64_t ask_again_ns;
};

static uint32_t add_task_name(struct profile *profile, const char name[SAMPLE_NAME_SIZE])
{
	char text[SAMPLE_NAME_SIZE + 1] = "";

	memcpy(text, name, SAMPLE_NAME_SIZE);
	return profile_add_string(profile, text);
}

/* A long command loses its middle: what is being compiled tends to be at one end or the other. */
static uint32_t add_command_label(struct profile *profile, const char *arguments, size_t size)
{
	enum {
		HALF = COMMAND_LABEL_SIZE / 2
	};
	char text[SAMPLE_MAX_ARGUMENT_BYTES + 1];

	while (size > 0 && !arguments[size - 1])
		size--;
	for (size_t i = 0; i < size; i++)
		text[i] = (char)(arguments[i] ? arguments[i] : ' ');
	text[size] = '\0';
	if (size > COMMAND_LABEL_SIZE) {
		memset(text + HALF - 3, '.', 3);
		memmove(text + HALF, text + size - HALF, HALF + 1);
	}
	return size ? profile_add_string(profile, text) : 0;
}

static uint32_t add_if_any(struct profile *profile, const char *text)
{
	return text[0] ? profile_add_string(profile, text) : 0;
}

static struct known_workload *find_workload(struct task_labels *labeller, const char *path,
					    uint64_t time_ns)
{
	uint64_t key = XXH3_64bits(path, strlen(path));
	struct known_workload *known = hash_map_get(&labeller->workloads, key).pointer;
	if (known)
		return known;
	if (labeller->workloads.count >= MAX_WORKLOADS)
		hash_map_sweep(&labeller->workloads, hash_map_free_value, NULL);

	struct cgroup_names names;
	SCOPED(heap) struct known_workload *added = malloc(sizeof(*added));
	if (!added ||
	    !hash_map_put(&labeller->workloads, (struct hash_slot){ key, .pointer = added }))
		return NULL;
	cgroup_path_names(path, &names);
	*added = (struct known_workload){ .ids = names.ids, .first_seen_ns = time_ns };
	return MOVE(added);
}

/* The node's files go when a container does, so a name that is no longer found stays. */
static void ask_node(const struct target_access *access, struct known_workload *known,
		     uint64_t time_ns)
{
	uint64_t age_ns = time_ns > known->first_seen_ns ? time_ns - known->first_seen_ns : 0;
	struct workload_names found = { 0 };

	known->ask_again_ns = time_ns + MIN_NAME_LIFE_NS +
			      (age_ns < MAX_NAME_LIFE_NS ? age_ns : MAX_NAME_LIFE_NS);
	access->name_workload(access->context, &known->ids, &found);
	if (found.container[0])
		memcpy(known->names.container, found.container, sizeof(found.container));
	if (found.pod[0])
		memcpy(known->names.pod, found.pod, sizeof(found.pod));
}

static void label_cgroup(struct task_labels *labeller, struct profile *profile,
			 const struct sample_view *view, uint32_t *labels)
{
	char path[SAMPLE_MAX_CGROUP_BYTES + 1];
	size_t size = view->sections[SECTION_CGROUP].size;
	uint64_t time_ns = view->sample->time_ns;

	memcpy(path, view->sections[SECTION_CGROUP].payload, size);
	path[size > 1 ? size - 1 : size] = '\0';

	uint32_t cgroup = profile_add_string(profile, path);
	if (cgroup != labels[LABEL_CGROUP]) {
		struct cgroup_names names;

		cgroup_path_names(path, &names);
		labels[LABEL_CGROUP] = cgroup;
		labels[LABEL_UNIT] = add_if_any(profile, names.unit);
		labels[LABEL_CONTAINER] = add_if_any(profile, names.ids.container);
		labels[LABEL_POD] = add_if_any(profile, names.ids.pod);
		labels[LABEL_CONTAINER_NAME] = labels[LABEL_POD_NAME] = 0;
	}

	bool may_have_name = labels[LABEL_CONTAINER] || labels[LABEL_POD];
	struct known_workload *known = may_have_name && labeller->access->name_workload ?
					       find_workload(labeller, path, time_ns) :
					       NULL;
	if (!known)
		return;
	if (time_ns >= known->ask_again_ns)
		ask_node(labeller->access, known, time_ns);
	labels[LABEL_CONTAINER_NAME] = add_if_any(profile, known->names.container);
	labels[LABEL_POD_NAME] = add_if_any(profile, known->names.pod);
}

struct profile_task task_labels_find(struct task_labels *labeller, struct profile *profile,
				     struct process *process, const struct sample_view *view)
{
	const struct sample *sample = view->sample;
	struct section arguments = view->sections[SECTION_ARGUMENTS];
	struct profile_task task = process ? process->labels : (struct profile_task){ 0 };

	task.pid = sample->task.pid;
	task.labels[LABEL_PROCESS] = add_task_name(profile, sample->process_name);
	task.labels[LABEL_THREAD] =
		memcmp(sample->thread_name, sample->process_name, SAMPLE_NAME_SIZE) == 0 ?
			task.labels[LABEL_PROCESS] :
			add_task_name(profile, sample->thread_name);
	/* A task that is exiting, or in the middle of an exec, has no arguments to read. */
	if (!task.labels[LABEL_COMMAND] && arguments.size &&
	    (sample->flags & SAMPLE_HAS_USER_STACK))
		task.labels[LABEL_COMMAND] =
			add_command_label(profile, arguments.payload, arguments.size);
	if (view->sections[SECTION_CGROUP].size)
		label_cgroup(labeller, profile, view, task.labels);
	if (process)
		process->labels = task;
	return task;
}

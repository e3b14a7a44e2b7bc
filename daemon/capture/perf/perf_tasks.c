#include "daemon/capture/perf/perf_tasks.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/scoped.h"

enum {
	MAX_THREADS = 65536,
	MAX_EVENT_IDS = 4 * MAX_THREADS,
	MAX_CGROUPS = 4096,
};

#define EXIT_GRACE_NS (2 * NS_PER_SECOND)
/* A change of user or of namespace has no record. */
#define FACTS_LIFE_NS (10 * NS_PER_SECOND)
/* /proc counts in ticks, and a fork's record is written a moment after the start. */
#define START_SLACK_NS (50 * NS_PER_MS)

struct thread {
	uint32_t serial;
	char name[SAMPLE_NAME_SIZE];
	uint64_t named_ns; /* Zero if the name is unknown. */
	uint64_t seen_ns;
	bool has_exited;

	/* Only for the first thread of a process. */
	struct sample_task task;
	uint64_t initial_sp;
	uint64_t described_ns; /* Zero if this program has not been. */
	char *arguments;
	uint32_t argument_bytes;
	char *cgroup; /* Only if perf's records do not tell it. */
};

static bool free_thread(void *thread, void *context)
{
	(void)context;
	free(((struct thread *)thread)->arguments);
	free(((struct thread *)thread)->cgroup);
	free(thread);
	return true;
}

static bool take_if_gone(void *pointer, void *time_ns)
{
	const struct thread *thread = pointer;

	return thread->has_exited && thread->seen_ns + EXIT_GRACE_NS < *(uint64_t *)time_ns &&
	       free_thread(pointer, NULL);
}

/* For the four threads that one record can name. No pointer may be held across it. */
static void make_room(struct perf_tasks *tasks, uint64_t time_ns)
{
	if (time_ns > tasks->swept_ns + NS_PER_SECOND) {
		tasks->swept_ns = time_ns;
		hash_map_sweep(&tasks->threads, take_if_gone, &time_ns);
	}
	if (tasks->threads.count + 4 > MAX_THREADS)
		hash_map_sweep(&tasks->threads, free_thread, NULL);
}

static struct thread *find_or_add(struct perf_tasks *tasks, uint32_t tid)
{
	struct thread *known = hash_map_get(&tasks->threads, tid).pointer;
	if (known)
		return known;

	SCOPED(heap) struct thread *thread = calloc(1, sizeof(*thread));
	if (!thread || !hash_map_put(&tasks->threads, (struct hash_slot){ tid, .pointer = thread }))
		return NULL;
	thread->serial = ++tasks->serial;
	return MOVE(thread);
}

static void set_arguments(struct thread *process, const char *arguments, uint32_t size)
{
	free(process->arguments);
	process->arguments = size ? malloc(size) : NULL;
	process->argument_bytes = process->arguments ? size : 0;
	if (process->arguments)
		memcpy(process->arguments, arguments, size);
}

static void set_cgroup(struct thread *process, const char *path)
{
	if (!path || !path[0] || (process->cgroup && strcmp(process->cgroup, path) == 0))
		return;
	free(process->cgroup);
	process->cgroup = strdup(path);
}

static bool is_named(const struct perf_tasks *tasks, const struct thread *thread)
{
	return thread->named_ns > tasks->doubted_ns;
}

static void set_name(struct thread *thread, const char *name, uint64_t time_ns)
{
	snprintf(thread->name, sizeof(thread->name), "%s", name);
	thread->named_ns = time_ns;
}

static void keep_or_set_name(struct thread *thread, const char *name, const char *fallback,
			     uint64_t time_ns)
{
	if (name[0] || !thread->named_ns)
		set_name(thread, name[0] ? name : fallback, time_ns);
	thread->named_ns = time_ns;
}

/* /proc shows the present, so a name that records have given stays. */
static void ask_proc(struct perf_tasks *tasks, struct task_id id, struct thread *process,
		     struct thread *thread, uint64_t time_ns)
{
	union capture_reply reply;
	struct capture_request request = { CAPTURE_DESCRIBE_TASK, .pid = id.pid, .tid = id.tid };
	int rc = tasks->opener->ask(tasks->opener->context, request, &reply);
	struct task_facts *facts = &reply.task;
	bool is_there = rc == 0 && facts->task.start_ns < time_ns + START_SLACK_NS;

	if (rc == -EXDEV)
		set_cgroup(process, OUTSIDE_CGROUP_PATH);
	process->described_ns = time_ns;
	if (!is_named(tasks, process))
		keep_or_set_name(process, is_there ? facts->process_name : "", "[unknown]",
				 time_ns);
	if (!is_named(tasks, thread))
		keep_or_set_name(thread, is_there ? facts->thread_name : "", process->name,
				 time_ns);
	if (!is_there || !facts->task.mount_namespace)
		return;

	/* The tracker takes any other start for another process. */
	if (process->task.start_ns &&
	    facts->task.start_ns < process->task.start_ns + START_SLACK_NS)
		facts->task.start_ns = process->task.start_ns;
	process->task = facts->task;
	set_cgroup(process, facts->cgroup);
	if (strcmp(process->name, facts->process_name) == 0) {
		process->initial_sp = facts->initial_sp;
		set_arguments(process, facts->arguments, facts->argument_bytes);
	}
}

void perf_tasks_fork(struct perf_tasks *tasks, struct task_id child, struct task_id parent,
		     uint64_t time_ns)
{
	make_room(tasks, time_ns);

	struct thread *process = find_or_add(tasks, parent.pid);
	struct thread *creator = find_or_add(tasks, parent.tid);
	struct thread *thread = find_or_add(tasks, child.tid);
	if (!process || !creator || !thread || thread == process || thread == creator)
		return;
	if (!is_named(tasks, creator) || (!process->task.mount_namespace && !process->described_ns))
		ask_proc(tasks, parent, process, creator, time_ns);

	free(thread->arguments);
	free(thread->cgroup);
	*thread = (struct thread){ .serial = ++tasks->serial };
	set_name(thread, creator->name, time_ns);
	if (child.pid == parent.pid)
		return;

	thread->task = process->task;
	thread->task.inner_pid = process->task.inner_pid == parent.pid ? child.pid : 0;
	thread->task.start_ns = time_ns;
	thread->initial_sp = process->initial_sp;
	set_arguments(thread, process->arguments, process->argument_bytes);
	set_cgroup(thread, process->cgroup);
}

void perf_tasks_rename(struct perf_tasks *tasks, struct task_id id, const char *name, bool is_exec,
		       uint64_t time_ns)
{
	make_room(tasks, time_ns);

	struct thread *thread = find_or_add(tasks, id.tid);
	if (!thread)
		return;
	set_name(thread, name, time_ns);
	if (!is_exec)
		return;

	/* Another thread may have taken the leader's place, with the events that it had. */
	thread->serial = ++tasks->serial;
	thread->has_exited = false;
	thread->initial_sp = thread->described_ns = 0;
	set_arguments(thread, NULL, 0);
}

void perf_tasks_exit(struct perf_tasks *tasks, uint32_t tid, uint64_t time_ns)
{
	struct thread *thread = hash_map_get(&tasks->threads, tid).pointer;

	if (thread) {
		thread->has_exited = true;
		thread->seen_ns = time_ns;
	}
}

bool perf_tasks_is_exiting(struct perf_tasks *tasks, uint32_t tid, bool in_kernel)
{
	struct thread *thread = hash_map_get(&tasks->threads, tid).pointer;

	if (thread && !in_kernel)
		thread->has_exited = false;
	return thread && thread->has_exited;
}

void perf_tasks_adopt(struct perf_tasks *tasks, uint32_t pid, uint64_t time_ns)
{
	make_room(tasks, time_ns);

	struct thread *process = find_or_add(tasks, pid);
	if (process)
		ask_proc(tasks, (struct task_id){ pid, pid }, process, process, time_ns);
}

bool perf_tasks_accept_event(struct perf_tasks *tasks, struct task_id id, int cpu,
			     uint64_t event_id)
{
	const struct thread *thread = find_or_add(tasks, id.tid);
	if (!thread)
		return true;
	if (tasks->event_ids.count >= MAX_EVENT_IDS)
		hash_map_deinit(&tasks->event_ids);

	uint64_t key = (uint64_t)thread->serial << 32 | (uint32_t)cpu;
	uint64_t first_id = hash_map_get(&tasks->event_ids, key).number;
	if (!first_id)
		hash_map_put(&tasks->event_ids, (struct hash_slot){ key, .number = event_id });
	return !first_id || first_id == event_id;
}

void perf_tasks_describe(struct perf_tasks *tasks, struct task_id id, uint64_t time_ns,
			 struct sample_record *record)
{
	struct sample *sample = &record->sample;

	make_room(tasks, time_ns);

	struct thread *process = find_or_add(tasks, id.pid), *thread = find_or_add(tasks, id.tid);
	if (process && thread) {
		if (!is_named(tasks, thread) || process->described_ns <= tasks->doubted_ns ||
		    process->described_ns + FACTS_LIFE_NS < time_ns)
			ask_proc(tasks, id, process, thread, time_ns);
		process->seen_ns = thread->seen_ns = time_ns;
		sample->task = process->task;
		sample->initial_sp = process->initial_sp;
		record_add_section(record, SECTION_ARGUMENTS, process->arguments,
				   process->argument_bytes, 0);
		memcpy(sample->process_name, process->name, SAMPLE_NAME_SIZE);
		memcpy(sample->thread_name, thread->name, SAMPLE_NAME_SIZE);
	}
	sample->task.pid = id.pid;
	sample->task.tid = id.tid;
}

static const char *path_of_cgroup(struct perf_tasks *tasks, uint64_t id)
{
	char *path = hash_map_get(&tasks->cgroups, id).pointer;

	if (!path) {
		struct capture_request request = { CAPTURE_FIND_CGROUP, .cgroup_id = id };
		union capture_reply reply;

		if (tasks->cgroups.count >= MAX_CGROUPS)
			hash_map_sweep(&tasks->cgroups, hash_map_free_value, NULL);
		path = strdup(tasks->opener->ask(tasks->opener->context, request, &reply) == 0 ?
				      reply.cgroup :
				      "");
		if (!path ||
		    !hash_map_put(&tasks->cgroups, (struct hash_slot){ id, .pointer = path })) {
			free(path);
			return NULL;
		}
	}
	return path;
}

const char *perf_tasks_cgroup(struct perf_tasks *tasks, uint64_t id, uint32_t pid)
{
	const struct thread *process = hash_map_get(&tasks->threads, pid).pointer;

	return id ? path_of_cgroup(tasks, id) : process ? process->cgroup : NULL;
}

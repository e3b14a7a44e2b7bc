#include "daemon/run/target.h"

#include <errno.h>

#include "base/error.h"
#include "base/scoped.h"
#include "daemon/host/cgroup_tree.h"
#include "daemon/host/proc_files.h"

void target_init(struct target *target)
{
	*target = (struct target){ .watched = NO_EXIT_WATCH };
}

void target_deinit(struct target *target)
{
	exit_watch_release(&target->watched);
	vector_deinit(&target->pids);
}

int target_add_process(struct target *target, uint32_t id, struct error *err)
{
	uint32_t pid = proc_read_status(id).pid;
	SCOPED(exit_watch) struct exit_watch watch = NO_EXIT_WATCH;

	if (!pid)
		return error_set(err, -ESRCH,
				 "there is no process %u; look up the PID again, with pidof or ps",
				 id);
	if (!exit_watch_start(&watch, pid))
		return error_set(err, -ESRCH,
				 "process %u has exited; to record a short command, use -- COMMAND",
				 id);
	if (!vector_push(&target->pids, pid))
		return error_no_memory(err);
	target->named_count++;
	return 0;
}

struct parentage {
	uint32_t pid;
	uint32_t parent;
};

static bool mark_children(struct target *target, struct sampler *sampler,
			  const struct parentage *processes, size_t count)
{
	size_t marked = target->pids.count;

	for (size_t i = 0; i < count; i++)
		if (sampler->operations->is_marked(sampler, processes[i].parent) &&
		    !sampler->operations->is_marked(sampler, processes[i].pid) &&
		    vector_push(&target->pids, processes[i].pid))
			sampler->operations->mark(sampler, processes[i].pid, NULL);
	return target->pids.count > marked;
}

/* Returns whether it found any. */
static bool mark_descendants(struct target *target, struct sampler *sampler)
{
	SCOPED(vector) VECTOR(struct parentage) processes = { 0 };
	SCOPED(directory) DIR *proc = opendir("/proc");
	bool found = false;

	for (uint32_t pid; (pid = proc_next_id(proc));)
		if (!sampler->operations->is_marked(sampler, pid) &&
		    !vector_push(&processes,
				 (struct parentage){ pid, proc_read_status(pid).parent }))
			break;
	while (mark_children(target, sampler, processes.items, processes.count))
		found = true;
	return found;
}

int target_mark(struct target *target, struct sampler *sampler, struct error *err)
{
	for (size_t i = 0; i < target->named_count; i++) {
		int rc = sampler->operations->mark(sampler, target->pids.items[i], err);

		if (rc < 0)
			return rc;
	}

	/* A descendant may have forked between being listed and being marked. */
	for (bool found = target->may_have_children; found;)
		found = mark_descendants(target, sampler);
	return sampler_follow_forks(sampler, err);
}

static void add_member(void *list, uint32_t pid)
{
	(void)vector_push(&((struct pid_list *)list)->pids, pid);
}

void target_list_members(const struct target *target, const struct sampler *sampler,
			 struct pid_list *out)
{
	for (size_t i = 0; i < target->pids.count; i++)
		add_member(out, target->pids.items[i]);
	if (sampler->target_kind != TARGET_CGROUPS)
		return;

	/* What is excluded may lie below what is included. */
	const struct cgroup_rules *rules = sampler->cgroups;
	for (size_t i = 0; i < rules->list.count; i++)
		if (!rules->list.items[i].is_included)
			return;
	for (size_t i = 0; i < rules->list.count; i++)
		cgroup_tree_visit_processes(rules->list.items[i].path, add_member, out);
}

void target_list_living(const struct target *target, const struct sampler *sampler,
			struct pid_list *out)
{
	SCOPED(directory) DIR *proc = sampler->target_kind == TARGET_PIDS ? opendir("/proc") : NULL;

	if (!proc)
		target_list_members(target, sampler, out);
	for (uint32_t pid; (pid = proc_next_id(proc));)
		if (sampler->operations->is_marked(sampler, pid))
			add_member(out, pid);
}

static bool watch_if_target(struct target *target, const struct sampler *sampler, uint32_t pid)
{
	return sampler->operations->is_marked(sampler, pid) &&
	       exit_watch_start(&target->watched, pid);
}

bool target_watch_next(struct target *target, struct sampler *sampler, bool descendants)
{
	exit_watch_release(&target->watched);
	sampler_follow_forks(sampler, NULL);
	while (target->next_watched < target->named_count)
		if (watch_if_target(target, sampler, target->pids.items[target->next_watched++]))
			return true;

	SCOPED(directory) DIR *proc = descendants ? opendir("/proc") : NULL;
	for (uint32_t pid; (pid = proc_next_id(proc));)
		if (watch_if_target(target, sampler, pid))
			return true;
	return false;
}

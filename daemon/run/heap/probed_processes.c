#include "daemon/run/heap/probed_processes.h"

#include <errno.h>

#include "daemon/host/proc_files.h"
#include "daemon/host/proc_maps.h"
#include "daemon/pipeline/heap/probe_plan.h"

enum {
	MAX_PROCESSES = 2048,
	MAX_FILES = 4096, /* Of one process. */
};

struct probed_process {
	uint32_t pid;
	uint32_t traits; /* Of the files that its program has mapped. */
	bool has_failed;
	/* By device and inode. Each number is 1 more than the file's traits. */
	struct hash_map files;
	struct probe_links links;
	uint64_t first_cpu_ns;
	uint64_t last_cpu_ns;
};

struct review {
	struct probed_processes *processes;
	bool (*is_target)(void *context, uint32_t pid);
	void *context;
};

int probed_processes_init(struct probed_processes *processes, const struct heap_probes *probes,
			  volatile struct heap_figures *figures)
{
	*processes = (struct probed_processes){ figures, .plans.probes = probes };
	proc_access_init(&processes->proc, NULL);
	return link_closer_start(&processes->closer);
}

/* Returns false if the process is gone. */
static bool read_cpu_time(struct probed_process *process)
{
	struct timespec time;
	clockid_t clock;

	if (clock_getcpuclockid((pid_t)process->pid, &clock) != 0 ||
	    clock_gettime(clock, &time) != 0)
		return false;
	if (timespec_ns(time) > process->last_cpu_ns)
		process->last_cpu_ns = timespec_ns(time);
	return true;
}

static struct probed_process *find_or_add(struct probed_processes *processes, uint32_t pid)
{
	struct probed_process *known = hash_map_get(&processes->by_pid, pid).pointer;
	if (known)
		return known;

	SCOPED(heap) struct probed_process *process = calloc(1, sizeof(*process));
	if (!process)
		return NULL;
	process->pid = pid;
	if (!read_cpu_time(process) ||
	    !hash_map_put(&processes->by_pid, (struct hash_slot){ pid, .pointer = process }))
		return NULL;
	process->first_cpu_ns = process->last_cpu_ns;
	return MOVE(process);
}

/* With only some of its probes, what the process frees might go unseen. */
static void give_up(struct probed_processes *processes, struct probed_process *process, int rc)
{
	if (process->links.fds.count)
		processes->plans.probes->state
			->doubts[heap_doubt_slot(process->pid, DOUBT_OF_PROCESS)] = true;
	link_closer_take(&processes->closer, &process->links);
	process->has_failed = true;
	processes->figures->unprobed++;
	processes->figures->failure = -rc;
}

/* Returns whether it set any probe, or -errno. */
static int probe_file(struct probed_processes *processes, struct probed_process *process,
		      const struct task_ref *task, const struct mapping_report *mapping)
{
	uint64_t key = hash_u64(mapping->identity.device) ^ mapping->identity.inode;
	uintptr_t known = hash_map_get(&process->files, key).number;

	process->traits |= known ? known - 1 : 0;
	if (known || process->files.count == MAX_FILES)
		return false;

	/* A file that has just been unmapped, or is no regular one, has no allocator. */
	SCOPED(fd) int fd = proc_maps_open_file(&processes->proc.access, task, mapping);
	if (fd < 0)
		return fd == -EMFILE || fd == -EPERM || fd == -EACCES ? fd : false;

	const struct file_plan *plan = NULL;
	int rc = file_plans_find(&processes->plans, fd, &plan);
	if (rc < 0 || !plan)
		return rc;
	process->traits |= plan->traits;
	if (!hash_map_put(&process->files, (struct hash_slot){ key, .number = plan->traits + 1 }))
		return -ENOMEM;
	if (!plan->probes.count)
		return false;
	rc = heap_probes_attach(processes->plans.probes, process->pid, fd, plan->probes,
				&process->links);
	return rc < 0 ? rc : true;
}

size_t probed_processes_scan(struct probed_processes *processes, uint32_t pid)
{
	bool is_new = !probed_processes_has(processes, pid);
	struct probed_process *process = find_or_add(processes, pid);
	if (!process || process->has_failed)
		return 0;

	struct task_ref task = { .ids = proc_identify(pid, pid) };
	struct file_request request = { .kind = FILE_MAPS, .task = task };
	SCOPED(stream) FILE *maps = target_open_stream(&processes->proc.access, &request);
	SCOPED(heap) char *line = NULL;
	struct mapping_report mapping;
	size_t probed = 0;
	int rc = 0;

	if (is_new && processes->by_pid.count > MAX_PROCESSES)
		rc = -EUSERS;
	else if (is_new && proc_live_thread(pid, pid) != pid)
		rc = -EOWNERDEAD;
	for (size_t size = 0; rc >= 0 && maps && getline(&line, &size, maps) > 0;
	     probed += rc > 0) {
		line[strcspn(line, "\n")] = '\0';
		rc = proc_maps_parse_line(line, &mapping) && mapping.is_executable &&
				     mapping.identity.inode ?
			     probe_file(processes, process, &task, &mapping) :
			     0;
	}
	processes->figures->traits |= process->traits;
	/* One that is gone has nothing to miss. */
	if (rc < 0 && proc_live_thread(pid, pid))
		give_up(processes, process, rc);
	return probed;
}

void probed_processes_renew(struct probed_processes *processes, uint32_t pid, bool has_new_leader)
{
	struct probed_process *process = hash_map_get(&processes->by_pid, pid).pointer;

	if (!process)
		return;
	process->traits = 0;
	if (!has_new_leader)
		return;
	/* At once, or each call would be seen twice while new probes stand beside them. */
	while (process->links.fds.count)
		close(process->links.fds.items[--process->links.fds.count]);
	hash_map_deinit(&process->files);
}

void probed_processes_lose_leader(struct probed_processes *processes, uint32_t pid)
{
	struct probed_process *process = hash_map_get(&processes->by_pid, pid).pointer;

	if (process && !process->has_failed)
		give_up(processes, process, -EOWNERDEAD);
}

static bool free_process(void *pointer, void *context)
{
	struct probed_processes *processes = context;
	struct probed_process *process = pointer;

	processes->ended_cpu_ns += process->last_cpu_ns - process->first_cpu_ns;
	processes->figures->without_malloc +=
		process->files.count && !process->has_failed &&
		!(process->traits & (HEAP_HAS_MALLOC | HEAP_RUNS_GO | HEAP_IS_32_BIT));
	link_closer_take(&processes->closer, &process->links);
	hash_map_deinit(&process->files);
	free(process);
	return true;
}

void probed_processes_drop(struct probed_processes *processes, uint32_t pid, uint64_t cpu_ns)
{
	struct probed_process *process = hash_map_get(&processes->by_pid, pid).pointer;

	if (!process)
		return;
	if (cpu_ns > process->last_cpu_ns)
		process->last_cpu_ns = cpu_ns;
	hash_map_remove(&processes->by_pid, pid);
	free_process(process, processes);
}

static bool review_process(void *pointer, void *context)
{
	const struct review *review = context;
	struct probed_process *process = pointer;
	volatile struct heap_state *state = review->processes->plans.probes->state;

	if (!read_cpu_time(process))
		return free_process(process, review->processes);
	if (review->is_target(review->context, process->pid)) {
		probed_processes_scan(review->processes, process->pid);
		return false;
	}
	state->doubts[heap_doubt_slot(process->pid, DOUBT_OF_PROCESS)] = true;
	return free_process(process, review->processes);
}

void probed_processes_review(struct probed_processes *processes,
			     bool (*is_target)(void *context, uint32_t pid), void *context)
{
	hash_map_sweep(&processes->by_pid, review_process,
		       &(struct review){ processes, is_target, context });
}

/* Leaves its links open if it is the first with some allocator's file; link_closer.h says why. */
static void leave_last_links(struct probed_process *process, struct hash_map *seen_files)
{
	for (size_t i = 0; i < process->files.capacity; i++) {
		struct hash_slot file = process->files.slots[i];

		if (file.number && ((file.number - 1) & HEAP_HAS_MALLOC) &&
		    !hash_map_get(seen_files, file.key).number) {
			(void)hash_map_put(seen_files, file);
			process->links.fds.count = 0;
		}
	}
}

void probed_processes_drop_all(struct probed_processes *processes)
{
	struct hash_map seen_files = { 0 };

	for (size_t i = 0; i < processes->by_pid.capacity; i++)
		if (processes->by_pid.slots[i].pointer)
			leave_last_links(processes->by_pid.slots[i].pointer, &seen_files);
	hash_map_deinit(&seen_files);
	hash_map_sweep(&processes->by_pid, free_process, processes);
}

uint32_t probed_processes_traits(const struct probed_processes *processes, uint32_t pid)
{
	const struct probed_process *process = hash_map_get(&processes->by_pid, pid).pointer;

	return process ? process->traits : 0;
}

uint64_t probed_processes_cpu_ns(struct probed_processes *processes)
{
	uint64_t sum_ns = processes->ended_cpu_ns;

	for (size_t i = 0; i < processes->by_pid.capacity; i++) {
		struct probed_process *process = processes->by_pid.slots[i].pointer;

		if (!process)
			continue;
		read_cpu_time(process);
		sum_ns += process->last_cpu_ns - process->first_cpu_ns;
	}
	return sum_ns;
}

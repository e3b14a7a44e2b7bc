#include "daemon/host/task_facts.h"

#include <fcntl.h>
#include <string.h>

#include "base/scoped.h"
#include "daemon/host/cgroup_mount.h"
#include "daemon/host/proc_files.h"

static uint32_t read_bytes(uint32_t id, const char *name, char *out, size_t size)
{
	SCOPED(fd) int fd = proc_open(id, name, O_RDONLY);
	ssize_t done = fd < 0 ? 0 : read(fd, out, size);

	return done < 0 ? 0 : done;
}

/* /proc adds a line's end, and to a kernel worker's name what it is doing. */
static void read_name(uint32_t pid, uint32_t tid, char out[SAMPLE_NAME_SIZE])
{
	char name[32], text[SAMPLE_NAME_SIZE];

	snprintf(name, sizeof(name), "task/%u/comm", tid);
	uint32_t size = read_bytes(pid, name, text, sizeof(text));
	memcpy(out, text, size ? size - 1 : 0);
}

bool task_facts_read(uint32_t pid, uint32_t tid, bool with_arguments,
		     const struct cgroup_mount *cgroups, struct task_facts *out)
{
	struct proc_stat stat = proc_read_stat(pid);
	if (!stat.state)
		return false;

	uint32_t live = proc_live_thread(pid, tid);
	*out = (struct task_facts){ .initial_sp = stat.initial_sp };
	if (with_arguments)
		out->argument_bytes =
			read_bytes(live, "cmdline", out->arguments, sizeof(out->arguments));
	if (cgroups)
		cgroup_mount_path_of(cgroups, live, out->cgroup);
	read_name(pid, tid, out->thread_name);
	read_name(pid, pid, out->process_name);
	/* This comes last: a task that still has a namespace was there for all the reads. */
	out->task = proc_identify(pid, live);
	out->task.tid = tid;
	return true;
}

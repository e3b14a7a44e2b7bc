#include "daemon/host/task_facts.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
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

static uint32_t read_inner_pid(uint32_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/status", pid);
	SCOPED(stream) FILE *status = fopen(path, "re");
	SCOPED(heap) char *line = NULL;
	size_t capacity = 0;
	while (status && getline(&line, &capacity, status) > 0)
		if (strncmp(line, "NStgid:\t", strlen("NStgid:\t")) == 0)
			return strtoul(strrchr(line, '\t'), NULL, 10);
	return pid;
}

static uint32_t read_mount_namespace(uint32_t tid)
{
	SCOPED(fd) int handle = proc_open(tid, "ns/mnt", O_PATH);
	struct stat status;

	return handle >= 0 && fstat(handle, &status) == 0 ? status.st_ino : 0;
}

bool task_facts_read(uint32_t pid, uint32_t tid, bool with_arguments,
		     const struct cgroup_mount *cgroups, struct task_facts *out)
{
	struct proc_stat stat;
	if (!proc_read_stat(pid, &stat))
		return false;

	uint32_t live = proc_live_thread(pid, tid);
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	uint64_t age_ns = clock_ns(CLOCK_BOOTTIME) - stat.start_boot_ns;
	*out = (struct task_facts){ .task = { .pid = pid,
					      .tid = tid,
					      .inner_pid = read_inner_pid(pid),
					      .uid = proc_number(live, "status", "Uid:"),
					      .start_ns = age_ns < now_ns ? now_ns - age_ns : 1 },
				    .initial_sp = stat.initial_sp };
	if (with_arguments)
		out->argument_bytes =
			read_bytes(live, "cmdline", out->arguments, sizeof(out->arguments));
	if (cgroups)
		cgroup_mount_path_of(cgroups, live, out->cgroup);
	read_name(pid, tid, out->thread_name);
	read_name(pid, pid, out->process_name);
	/* Last, so that it vouches for the user: a failed read of that looks like root. */
	out->task.mount_namespace = read_mount_namespace(live);
	return true;
}

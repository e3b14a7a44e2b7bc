#include "daemon/host/proc_files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/prefix.h"
#include "base/scoped.h"

int proc_open(uint32_t id, const char *name, int flags)
{
	char path[128];

	snprintf(path, sizeof(path), "/proc/%u/%s", id, name);
	int fd = open(path, flags | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

int proc_reopen(int handle)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd < 0 ? -errno : fd;
}

char *proc_thread_text(uint32_t tid, const char *name, char *out, size_t size)
{
	char path[64];

	/* /proc/TID/stat would add up all threads of the process. */
	snprintf(path, sizeof(path), "task/%u/%s", tid, name);
	SCOPED(fd) int fd = proc_open(tid, path, O_RDONLY);
	ssize_t length = fd < 0 ? 0 : read(fd, out, size - 1);

	out[length > 0 ? length : 0] = '\0';
	return out;
}

uint32_t proc_next_id(DIR *directory)
{
	for (const struct dirent *entry; directory && (entry = readdir(directory));) {
		uint32_t id = strtoul(entry->d_name, NULL, 10);

		if (id)
			return id;
	}
	return 0;
}

/* A leader that has exited stays listed, but without its root, maps and files. */
static bool is_live_thread(uint32_t pid, uint32_t tid)
{
	char path[64], target;

	snprintf(path, sizeof(path), "/proc/%u/task/%u/root", pid, tid);
	return readlink(path, &target, sizeof(target)) > 0 || errno == EACCES;
}

uint32_t proc_live_thread(uint32_t pid, uint32_t sampled_tid)
{
	/* The leader is the least likely to exit in the next moment. */
	if (is_live_thread(pid, pid))
		return pid;
	if (sampled_tid != pid && is_live_thread(pid, sampled_tid))
		return sampled_tid;

	char path[32];
	snprintf(path, sizeof(path), "/proc/%u/task", pid);
	SCOPED(directory) DIR *threads = opendir(path);
	uint32_t tid;
	while ((tid = proc_next_id(threads)) && !is_live_thread(pid, tid))
		continue;
	return tid;
}

uint32_t proc_mount_namespace(uint32_t tid)
{
	SCOPED(fd) int handle = proc_open(tid, "ns/mnt", O_PATH);
	struct stat status;

	return handle >= 0 && fstat(handle, &status) == 0 ? status.st_ino : 0;
}

struct proc_status proc_parse_status(FILE *file)
{
	struct proc_status status = { 0 };
	SCOPED(heap) char *line = NULL;
	size_t capacity = 0;

	while (file && getline(&line, &capacity, file) > 0) {
		const char *value;

		if ((value = after_prefix(line, "Tgid:")))
			status.pid = status.inner_pid = strtoul(value, NULL, 10);
		else if ((value = after_prefix(line, "PPid:")))
			status.parent = strtoul(value, NULL, 10);
		else if ((value = after_prefix(line, "TracerPid:")))
			status.tracer = strtoul(value, NULL, 10);
		else if (after_prefix(line, "Uid:")) /* NOLINTNEXTLINE(cert-err34-c) */
			sscanf(line, "Uid: %u %*u %*u %u", &status.uid, &status.file_uid);
		else if (after_prefix(line, "NStgid:\t")) /* One number for each PID namespace. */
			status.inner_pid = strtoul(strrchr(line, '\t'), NULL, 10);
		else if ((value = after_prefix(line, "voluntary_ctxt_switches:")))
			status.sleeps = strtoull(value, NULL, 10);
	}
	return status;
}

struct proc_status proc_read_status(uint32_t id)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/status", id);
	SCOPED(stream) FILE *file = fopen(path, "re");
	return proc_parse_status(file);
}

/* /proc adds the offset of the reader's time namespace, and then rounds down to a tick. */
static uint64_t start_by_kernel_clock(uint64_t ticks)
{
	uint64_t shown_ns = ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
	int64_t start_ns = (int64_t)(shown_ns - clock_own_offsets().boottime_ns);

	return start_ns > 0 ? start_ns : 0;
}

struct proc_stat proc_parse_stat(const char *text)
{
	/* As proc(5) numbers the fields. */
	enum {
		STATE = 3,
		FLAGS = 9,
		THREAD_COUNT = 20,
		START_TIME = 22,
		START_STACK = 28
	};
	struct proc_stat stat = { 0 };
	uint64_t fields[START_STACK + 1];
	/* The name stands in brackets, and may hold brackets itself. */
	const char *name = strchr(text, '(');
	char *next = strrchr(text, ')');

	if (!name || !next || strlen(next) < strlen(") S"))
		return stat;
	snprintf(stat.name, sizeof(stat.name), "%.*s", (int)(next - name - 1), name + 1);
	stat.state = next[2];
	next += strlen(") S");
	for (size_t field = STATE + 1; field <= START_STACK; field++)
		fields[field] = strtoull(next, &next, 10);
	stat.flags = fields[FLAGS];
	stat.thread_count = fields[THREAD_COUNT];
	stat.start_boot_ns = start_by_kernel_clock(fields[START_TIME]);
	stat.initial_sp = fields[START_STACK];
	return stat;
}

struct proc_stat proc_read_stat(uint32_t tid)
{
	char text[PROC_STAT_BYTES];

	return proc_parse_stat(proc_thread_text(tid, "stat", text, sizeof(text)));
}

struct sample_task proc_identify(uint32_t pid, uint32_t tid)
{
	uint64_t age_ns = clock_ns(CLOCK_BOOTTIME) - proc_read_stat(pid).start_boot_ns;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	int64_t clock_offset_ns = clock_offsets_of(tid).monotonic_ns;
	struct proc_status status = proc_read_status(tid);

	/* A status that is gone reads as root's. The namespace, read after it, is then 0 too. */
	return (struct sample_task){ .pid = pid,
				     .tid = tid,
				     .inner_pid = status.inner_pid,
				     .uid = status.uid,
				     .mount_namespace = proc_mount_namespace(tid),
				     .start_ns = age_ns < now_ns ? now_ns - age_ns : 1,
				     .clock_offset_ns = clock_offset_ns };
}

#include "daemon/host/proc_files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/clock.h"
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

uint32_t proc_number(uint32_t id, const char *name, const char *field)
{
	SCOPED(fd) int fd = proc_open(id, name, O_RDONLY);
	char text[512] = "";

	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
		return 0;
	for (const char *line = text; line; line = strchr(line, '\n')) {
		line += *line == '\n';
		if (strncmp(line, field, strlen(field)) == 0)
			return strtoul(line + strlen(field), NULL, 10);
	}
	return 0;
}

bool proc_read_stat(uint32_t pid, struct proc_stat *out)
{
	enum {
		STATE_FIELD = 3,
		THREAD_COUNT_FIELD = 20,
		START_TIME_FIELD = 22,
		START_STACK_FIELD = 28
	};
	SCOPED(fd) int fd = proc_open(pid, "stat", O_RDONLY);
	char text[1024] = "";

	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
		return false;

	/* The second field is the name, which may hold anything. */
	const char *field = strrchr(text, ')');
	for (int number = 3; field && (field = strchr(field + 1, ' ')); number++) {
		if (number == STATE_FIELD)
			out->is_zombie = field[1] == 'Z';
		if (number == THREAD_COUNT_FIELD)
			out->thread_count = strtoul(field, NULL, 10);
		if (number == START_TIME_FIELD)
			out->start_boot_ns =
				strtoull(field, NULL, 10) * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
		if (number == START_STACK_FIELD) {
			out->initial_sp = strtoull(field, NULL, 10);
			return true;
		}
	}
	return false;
}

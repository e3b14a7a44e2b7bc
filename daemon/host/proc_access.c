#include "daemon/host/proc_access.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>
#include <sys/uio.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/scoped.h"
#include "daemon/host/debuginfod.h"
#include "daemon/host/host.h"
#include "daemon/host/i386_vdso.h"
#include "daemon/host/in_root.h"
#include "daemon/host/package_data.h"
#include "daemon/host/proc_files.h"
#include "daemon/host/source_file.h"

enum {
	MAX_LOOKUPS = 8
};

/* A path is first opened with O_PATH, which neither blocks on a FIFO nor wakes a device. */
static int reopen_if_regular(int handle, struct stat *status)
{
	if (handle < 0 || fstat(handle, status) != 0 || !S_ISREG(status->st_mode))
		return -ENOENT;
	return proc_reopen(handle);
}

static int reopen_target_file(int handle, struct stat *status)
{
	return is_kernel_file(handle) ? -ENOENT : reopen_if_regular(handle, status);
}

/* /proc/PID/maps gives paths as seen from outside a chroot. Returns the path inside, or NULL. */
static const char *without_root(int root, const char *path)
{
	char name[32], prefix[PATH_MAX];

	snprintf(name, sizeof(name), "/proc/self/fd/%d", root);
	ssize_t length = readlink(name, prefix, sizeof(prefix));
	return length > 1 && strncmp(path, prefix, length) == 0 && path[length] == '/' ?
		       path + length :
		       NULL;
}

static int find_under(int root, const char *path, int flags)
{
	int handle = -ENOENT;

	for (int tries = 0; root >= 0 && path && handle < 0 && tries < MAX_LOOKUPS; tries++) {
		handle = in_root_find(root, path, flags);
		if (handle < 0)
			path = without_root(root, path);
	}
	return handle;
}

static bool may_lend_root(const struct proc_access *proc, uint32_t pid)
{
	return !proc->may_lend_root || proc->may_lend_root(proc->context, pid);
}

static bool lends_root_in(const struct proc_access *proc, uint32_t pid, uint32_t mount_namespace)
{
	return mount_namespace && proc_mount_namespace(pid) == mount_namespace &&
	       may_lend_root(proc, pid);
}

static uint32_t find_in_namespace(struct proc_access *proc, uint32_t mount_namespace)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (proc->searched_namespace == mount_namespace &&
	    (proc->found_pid ? lends_root_in(proc, proc->found_pid, mount_namespace) :
			       now_ns - proc->searched_ns < NS_PER_SECOND / 10))
		return proc->found_pid;

	SCOPED(directory) DIR *processes = opendir("/proc");
	uint32_t pid;
	while ((pid = proc_next_id(processes)) && !lends_root_in(proc, pid, mount_namespace))
		continue;

	proc->searched_namespace = mount_namespace;
	proc->searched_ns = now_ns;
	proc->found_pid = pid;
	return pid;
}

static int open_ancestor_root(const struct proc_access *proc, const struct task_ref *task,
			      bool in_same_namespace)
{
	int root = -ENOENT;

	for (size_t i = 0; i < MAX_ANCESTORS && task->ancestors[i] && root < 0; i++)
		if (in_same_namespace ?
			    lends_root_in(proc, task->ancestors[i], task->ids.mount_namespace) :
			    may_lend_root(proc, task->ancestors[i]))
			root = proc_open(task->ancestors[i], "root", O_PATH);
	return root;
}

static uint32_t live_thread(const struct task_ref *task)
{
	return proc_live_thread(task->ids.pid, task->ids.tid);
}

static int open_root(struct proc_access *proc, const struct task_ref *task, enum route route)
{
	if (route == ROUTE_OWN_ROOT)
		return proc_open(live_thread(task), "root", O_PATH);
	if (route == ROUTE_ANCESTOR_ROOT)
		return open_ancestor_root(proc, task, false);
	if (route == ROUTE_HOST_ROOT || task->ids.mount_namespace == proc->mount_namespace)
		return open("/", O_PATH | O_CLOEXEC);
	return proc_open(find_in_namespace(proc, task->ids.mount_namespace), "root", O_PATH);
}

static int find_part_of_mapping(const struct file_request *request)
{
	char name[64];

	snprintf(name, sizeof(name), "/proc/%u/map_files", live_thread(&request->task));
	SCOPED(directory) DIR *mappings = opendir(name);
	for (const struct dirent *entry; mappings && (entry = readdir(mappings));) {
		struct cursor cur = cursor_over(entry->d_name, strlen(entry->d_name));
		uint64_t start = cursor_digits(&cur, 16);

		cursor_expect(&cur, "-");
		if (cursor_digits(&cur, 16) <= request->start)
			continue;
		if (start >= request->end)
			break;
		return openat(dirfd(mappings), entry->d_name, O_PATH | O_CLOEXEC);
	}
	return -ENOENT;
}

static int find_mapped(struct proc_access *proc, const struct file_request *request)
{
	char name[64] = "exe";

	if (request->route == ROUTE_PART_OF_MAPPING)
		return find_part_of_mapping(request);
	if (route_is_by_path(request->route)) {
		SCOPED(fd) int root = open_root(proc, &request->task, request->route);

		return find_under(root, request->path, 0);
	}
	if (request->route == ROUTE_MAPPING)
		snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, request->start,
			 request->end);
	return proc_open(live_thread(&request->task), name, O_PATH);
}

static bool is_reported_inode(int fd, const struct stat *status, const struct file_request *request)
{
	const struct file_identity *identity = &request->identity;
	unsigned long generation = 0;
	struct statfs file_system;

	/* overlayfs may put its layer's number in the high bits. */
	if ((uint32_t)status->st_ino != (uint32_t)identity->inode)
		return false;
	if (identity->generation && ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
	    (uint32_t)generation != identity->generation)
		return false;
	if (request->route == ROUTE_MAPPING)
		return true;

	/* On these two, stat and mappings give different devices. */
	return status->st_dev == identity->device ||
	       (fstatfs(fd, &file_system) == 0 && (file_system.f_type == OVERLAYFS_SUPER_MAGIC ||
						   file_system.f_type == BTRFS_SUPER_MAGIC));
}

static int open_mapped(struct proc_access *proc, const struct file_request *request)
{
	struct stat status;
	SCOPED(fd) int handle = find_mapped(proc, request);
	SCOPED(fd) int fd = reopen_target_file(handle, &status);

	if (fd >= 0 && !request->identity.build_id.size && !is_reported_inode(fd, &status, request))
		return -ESTALE;
	return fd_move(&fd);
}

/* Whoever chose the path must not get to read, through cairn, what is somebody else's. */
static bool may_read(const struct stat *file, uint32_t owner, const struct task_ref *task)
{
	return file->st_uid == owner || file->st_uid == task->ids.uid ||
	       (file->st_uid == 0 && (file->st_mode & S_IROTH));
}

static int open_debug_under(struct proc_access *proc, const struct file_request *request,
			    enum route route)
{
	SCOPED(fd) int root = open_root(proc, &request->task, route);
	SCOPED(fd) int link = find_under(root, request->path, O_NOFOLLOW);
	SCOPED(fd) int handle = link < 0 ? -1 : find_under(root, request->path, 0);
	struct stat link_status, status;

	if (handle < 0 || fstat(link, &link_status) != 0 || fstat(handle, &status) != 0)
		return -ENOENT;
	if (link_status.st_uid != status.st_uid ||
	    !may_read(&status, request->binary_owner, &request->task))
		return -EACCES;
	return reopen_target_file(handle, &status);
}

static int open_debug_in_target(struct proc_access *proc, const struct file_request *request)
{
	static const enum route routes[] = { ROUTE_OWN_ROOT, ROUTE_ANCESTOR_ROOT,
					     ROUTE_NAMESPACE_ROOT };
	int fd = -ENOENT;

	for (size_t i = 0; i < ARRAY_LEN(routes) && fd < 0; i++)
		fd = open_debug_under(proc, request, routes[i]);
	return fd;
}

static int open_user_file(const char *path)
{
	SCOPED(fd) int handle = open(path, O_PATH | O_CLOEXEC);
	struct stat status;

	return reopen_if_regular(handle, &status);
}

/* A target chose at least the end of the path. */
static int open_debug_of_user(const char *path)
{
	SCOPED(fd) int handle = open(path, O_PATH | O_CLOEXEC);
	struct stat status;

	return reopen_target_file(handle, &status);
}

static int open_perf_map(struct proc_access *proc, const struct task_ref *task)
{
	SCOPED(fd) int root = open_root(proc, task, ROUTE_OWN_ROOT);
	char path[32];
	struct stat status;

	/* Nothing in a perf map says whose it is, so it is never sought in another namespace. */
	if (root < 0)
		root = open_ancestor_root(proc, task, true);
	if (root < 0)
		root = open_root(proc, task, ROUTE_NAMESPACE_ROOT);
	snprintf(path, sizeof(path), "/tmp/perf-%u.map", task->ids.inner_pid);
	SCOPED(fd) int handle = find_under(root, path, O_NOFOLLOW);
	if (handle < 0 || fstat(handle, &status) != 0)
		return -ENOENT;
	if (!S_ISREG(status.st_mode) || !may_read(&status, task->ids.uid, task))
		return -EACCES;

	/* Maps outlive their process, and PIDs are used again. File times lag by a timer tick. */
	if (timespec_ns(status.st_mtim) + 20 * NS_PER_MS < file_time_of(task->ids.start_ns))
		return -ENOENT;
	return reopen_target_file(handle, &status);
}

static int open_package_data(struct proc_access *proc, const struct file_request *request)
{
	SCOPED(fd) int root = open_root(proc, &request->task, request->route);

	return root < 0 ? root : package_data_open(root, request->path);
}

static int open_source(struct proc_access *proc, const struct file_request *request)
{
	bool is_in_target = request->route == ROUTE_OWN_ROOT;
	SCOPED(fd)
	int root = open_root(proc, &request->task, is_in_target ? ROUTE_OWN_ROOT : ROUTE_HOST_ROOT);
	SCOPED(heap) char *folder = request->path[0] == '/' ? NULL : getcwd(NULL, 0);
	char path[2 * PATH_MAX];

	/* A search under a root follows no link of /proc, which could lead into another process. */
	snprintf(path, sizeof(path), "%s/%s", folder ?: "", request->path);
	SCOPED(fd) int handle = find_under(root, path, 0);
	return source_file_reopen(handle);
}

static int open_file(void *context, const struct file_request *request)
{
	struct proc_access *proc = context;
	const struct task_ref *task = &request->task;

	switch (request->kind) {
	case FILE_MAPS:
		return proc_open(live_thread(task), "maps", O_RDONLY);
	case FILE_STATUS:
		return proc_open(task->ids.pid, "status", O_RDONLY);
	case FILE_MAPPED:
		return open_mapped(proc, request);
	case FILE_DEBUG_IN_TARGET:
		return open_debug_in_target(proc, request);
	case FILE_DEBUG_ON_HOST:
		return open_debug_under(proc, request, ROUTE_HOST_ROOT);
	case FILE_DEBUG_OF_USER:
		return open_debug_of_user(request->path);
	case FILE_DEBUG_DOWNLOAD:
		return proc->downloader ? debuginfod_fetch(proc->downloader, request->path) :
					  -EPERM;
	case FILE_PERF_MAP:
		return open_perf_map(proc, task);
	case FILE_KALLSYMS:
		return open_user_file("/proc/kallsyms");
	case FILE_UEVENT_COUNT:
		return open_user_file("/sys/kernel/uevent_seqnum");
	case FILE_I386_VDSO:
		return i386_vdso_open();
	case FILE_PACKAGE_DATA:
		return open_package_data(proc, request);
	case FILE_SOURCE:
		return open_source(proc, request);
	}
	return -EINVAL;
}

static bool read_memory(void *context, const struct task_ref *task, uint64_t runtime_addr,
			void *out, size_t size)
{
	struct iovec local = { out, size };
	struct iovec remote = { (void *)(uintptr_t)runtime_addr, size };
	pid_t tid = (pid_t)live_thread(task);

	(void)context;
	return tid && process_vm_readv(tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

void proc_access_init(struct proc_access *proc, const struct user *downloader)
{
	*proc = (struct proc_access){
		.access = { .open = open_file, .read_memory = read_memory, .context = proc },
		.mount_namespace = host_namespace("mnt"),
		.downloader = downloader
	};
}

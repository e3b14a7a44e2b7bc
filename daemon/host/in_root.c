#include "daemon/host/in_root.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "base/scoped.h"
#include "daemon/host/proc_files.h"

enum {
	MAX_LINKS = 40, /* As in the kernel. */
	MAX_DEPTH = 128,
};

struct walk {
	/* All that leads from the root to here. The kernel is never asked for "..", which could
	 * leave the root if a directory has been moved. */
	int handles[MAX_DEPTH];
	size_t depth;
	char text[PATH_MAX];
	char *rest; /* Within `text`: the names still to go, or NULL. */
	unsigned links;
};

static void climb_to(struct walk *walk, size_t depth)
{
	while (walk->depth > depth)
		close(walk->handles[--walk->depth]);
}

static void walk_release(struct walk *walk)
{
	climb_to(walk, 0);
}

/* Puts the link's text before the names still to go. To /proc's links, too, it is only text. */
static int follow_link(struct walk *walk, int link)
{
	char text[PATH_MAX];
	ssize_t length = readlinkat(link, "", text, sizeof(text));

	if (length <= 0)
		return -ENOENT;
	if (++walk->links > MAX_LINKS)
		return -ELOOP;

	size_t room = sizeof(text) - length;
	if ((size_t)snprintf(text + length, room, "%s%s", walk->rest ? "/" : "",
			     walk->rest ?: "") >= room)
		return -ENAMETOOLONG;
	walk->rest = memcpy(walk->text, text, strlen(text) + 1);
	if (text[0] == '/')
		climb_to(walk, 0);
	return 0;
}

static int take_name(struct walk *walk, int root, const char *name, int flags)
{
	if (!name[0] || strcmp(name, ".") == 0)
		return 0;
	if (strcmp(name, "..") == 0) {
		climb_to(walk, walk->depth ? walk->depth - 1 : 0);
		return 0;
	}

	struct stat status;
	SCOPED(fd)
	int handle = openat(walk->depth ? walk->handles[walk->depth - 1] : root, name,
			    O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (handle < 0 || fstat(handle, &status) != 0)
		return -errno;
	if (S_ISLNK(status.st_mode) && (walk->rest || !(flags & O_NOFOLLOW)))
		return follow_link(walk, handle);
	if (walk->rest && !S_ISDIR(status.st_mode))
		return -ENOTDIR;
	if (walk->depth == MAX_DEPTH)
		return -ENAMETOOLONG;
	walk->handles[walk->depth++] = fd_move(&handle);
	return 0;
}

int in_root_walk(int root, const char *path, int flags)
{
	SCOPED(walk) struct walk walk = { .rest = walk.text };

	if (!path[0])
		return -ENOENT;
	if (snprintf(walk.text, sizeof(walk.text), "%s", path) >= PATH_MAX)
		return -ENAMETOOLONG;
	while (walk.rest) {
		int rc = take_name(&walk, root, strsep(&walk.rest, "/"), flags);

		if (rc < 0)
			return rc;
	}

	int handle =
		walk.depth ? walk.handles[--walk.depth] : openat(root, ".", O_PATH | O_CLOEXEC);
	return handle < 0 ? -errno : handle;
}

int in_root_find(int root, const char *path, int flags)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC | flags,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int handle = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

	if (handle >= 0)
		return handle;
	/* The kernel gives up on ".." with EAGAIN if anything on the host is renamed or mounted
	 * meanwhile. On a busy host, another try could fail as well. */
	if (errno == ENOSYS || errno == EPERM || errno == EAGAIN)
		return in_root_walk(root, path, flags);
	return -errno;
}

bool is_kernel_file(int handle)
{
	struct statfs file_system;

	return fstatfs(handle, &file_system) != 0 || file_system.f_type == PROC_SUPER_MAGIC ||
	       file_system.f_type == SYSFS_MAGIC || file_system.f_type == DEBUGFS_MAGIC ||
	       file_system.f_type == TRACEFS_MAGIC;
}

int in_root_open(int root, const char *path, mode_t type)
{
	SCOPED(fd) int handle = in_root_find(root, path, 0);
	struct stat status;

	if (handle < 0 || fstat(handle, &status) != 0 || (status.st_mode & S_IFMT) != type ||
	    is_kernel_file(handle))
		return -ENOENT;
	return proc_reopen(handle);
}

DIR *in_root_list(int root, const char *path)
{
	SCOPED(fd) int fd = in_root_open(root, path, S_IFDIR);
	DIR *directory = fd < 0 ? NULL : fdopendir(fd);

	if (directory)
		fd_move(&fd);
	return directory;
}

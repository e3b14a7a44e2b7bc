#include "daemon/host/source_file.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/scoped.h"
#include "daemon/host/in_root.h"
#include "daemon/host/proc_files.h"
#include "daemon/host/user.h"

static const char extensions[] =
	" c h cc cpp cxx c++ hh hpp hxx h++ inc inl ipp tcc def y l s asm cu cuh m mm rs go zig d"
	" swift ml hs nim adb ads pas f f77 f90 f95 f03 py pyx java kt scala clj groovy js mjs cjs"
	" jsx ts mts cts tsx rb php ";

static bool has_name_of_source(int handle)
{
	char link[32], path[PATH_MAX] = "", word[16];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	if (readlink(link, path, sizeof(path) - 1) < 0)
		return false;

	/* The headers of C++ have no extension. */
	const char *dot = strrchr(basename(path), '.');
	if (!dot)
		return strstr(path, "/include/");
	return snprintf(word, sizeof(word), " %s ", dot + 1) < (int)sizeof(word) &&
	       !strchr(dot, ' ') && strcasestr(extensions, word);
}

static bool is_script(int fd)
{
	char start[2];

	return pread(fd, start, sizeof(start), 0) == sizeof(start) &&
	       memcmp(start, "#!", sizeof(start)) == 0;
}

static bool is_of_user(const struct stat *status)
{
	struct user user;

	return status->st_uid != 0 &&
	       status->st_uid == (user_behind_sudo(&user) ? user.uid : geteuid());
}

int source_file_reopen(int handle)
{
	struct stat status;

	if (handle < 0 || fstat(handle, &status) != 0 || !S_ISREG(status.st_mode) ||
	    is_kernel_file(handle))
		return -ENOENT;
	if (!(status.st_mode & S_IROTH) && !is_of_user(&status))
		return -EACCES;
	if (status.st_size > MAX_SOURCE_BYTES)
		return -EFBIG;

	SCOPED(fd) int fd = proc_reopen(handle);
	return fd < 0 || has_name_of_source(handle) || is_script(fd) ? fd_move(&fd) : -ENOEXEC;
}

#include "daemon/host/package_data.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/mman.h>

#include "base/array.h"
#include "base/scoped.h"
#include "daemon/host/in_root.h"

enum {
	MAX_LISTED_NAMES = 100000
};

static const char *const files[] = { OS_RELEASE, VENDOR_OS_RELEASE, APK_LIST, DPKG_LISTS "/*.list",
				     PACMAN_LISTS "/*/files" };
static const char *const directories[] = { DPKG_LISTS, PACMAN_LISTS, RPM_DATABASE,
					   OLD_RPM_DATABASE };

static bool matches_any(const char *const *patterns, size_t count, const char *path)
{
	for (size_t i = 0; i < count; i++)
		if (fnmatch(patterns[i], path, FNM_PATHNAME | FNM_PERIOD) == 0)
			return true;
	return false;
}

/* A target can link or mount any file there. */
static bool is_public(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && (status.st_mode & S_IROTH);
}

static int list_names(int root, const char *path)
{
	SCOPED(directory) DIR *directory = in_root_list(root, path);
	if (!directory || !is_public(dirfd(directory)))
		return -ENOENT;

	SCOPED(fd) int fd = memfd_create("cairn-names", MFD_CLOEXEC);
	SCOPED(stream) FILE *names = fd < 0 ? NULL : fdopen(dup(fd), "w");
	const struct dirent *entry;
	for (size_t count = 0; names && (entry = readdir(directory)); count++)
		if (count == MAX_LISTED_NAMES || fputs_unlocked(entry->d_name, names) < 0 ||
		    putc_unlocked('/', names) < 0)
			return -EFBIG;
	return names && fflush(names) == 0 ? fd_move(&fd) : -ENOMEM;
}

int package_data_open(int root, const char *path)
{
	if (matches_any(directories, ARRAY_LEN(directories), path))
		return list_names(root, path);
	if (!matches_any(files, ARRAY_LEN(files), path))
		return -EPERM;

	SCOPED(fd) int fd = in_root_open(root, path, S_IFREG);
	return fd >= 0 && is_public(fd) ? fd_move(&fd) : -ENOENT;
}

#include "daemon/pipeline/advice/packages.h"

#include <ctype.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/prefix.h"
#include "base/scoped.h"
#include "base/whole_io.h"
#include "daemon/host/package_data.h"

enum {
	MAX_LIST_BYTES = 4 << 20 /* A package with a longer one holds data or documents. */
};

bool package_may_hold(const char *path)
{
	static const char *const directories[] = { PACKAGED_DIRECTORIES };

	for (size_t i = 0; i < ARRAY_LEN(directories); i++) {
		const char *rest = after_prefix(path, directories[i]);

		if (rest && rest[0] == '/')
			return !after_prefix(path, "/usr/local/");
	}
	return false;
}

void package_copy_name(char *out, unsigned size, const char *text)
{
	unsigned length = 0;

	for (; length + 1 < size && text[length]; length++)
		if (!isalnum((unsigned char)text[length]) && !strchr("+-.:_", text[length]))
			break;
	memcpy(out, text, length);
	out[length] = '\0';
}

static int open_data(const struct package_search *search, enum route route, const char *path)
{
	return target_open(search->access, &(struct file_request){ .kind = FILE_PACKAGE_DATA,
								   .task = search->task,
								   .route = route,
								   .path = path });
}

/* Returns the file after a line break of its own, so that every line follows one; or NULL. */
static char *read_lines(const struct package_search *search, const char *path)
{
	SCOPED(fd) int fd = open_data(search, search->route, path);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0 || status.st_size > MAX_LIST_BYTES)
		return NULL;

	SCOPED(heap) char *text = malloc(status.st_size + 2);
	if (!text || pread_whole(fd, text + 1, status.st_size, 0) < 0)
		return NULL;
	text[0] = '\n';
	text[status.st_size + 1] = '\0';
	return MOVE(text);
}

static uint64_t key_of_os_release(const struct package_search *search, enum route route)
{
	SCOPED(fd) int fd = open_data(search, route, OS_RELEASE);
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 ? file_key(&status) : 0;
}

static void read_distribution(const struct package_search *search, struct package *package)
{
	SCOPED(heap)
	char *text = read_lines(search, OS_RELEASE) ?: read_lines(search, VENDOR_OS_RELEASE);
	const char *id = text ? strstr(text, "\nID=") : NULL;

	package->is_in_container = key_of_os_release(search, search->route) !=
				   key_of_os_release(search, ROUTE_HOST_ROOT);
	if (!id)
		return;
	id += strlen("\nID=");
	package_copy_name(package->distribution, sizeof(package->distribution),
			  id + (id[0] == '"' || id[0] == '\''));
}

/* dpkg's lines begin with a '/', and pacman's do not. */
static bool lists_path(const char *text, const char *path)
{
	static const char *const starts[] = { "\n/usr/", "\n/", "\nusr/", "\n" };
	size_t length = strlen(path);

	for (const char *found = text; (found = strstr(found + 1, path));)
		for (size_t i = 0; i < ARRAY_LEN(starts) && found[length] == '\n'; i++)
			if ((size_t)(found - text) >= strlen(starts[i]) &&
			    after_prefix(found - strlen(starts[i]), starts[i]))
				return true;
	return false;
}

/* dpkg has NAME.list or NAME:ARCH.list, and pacman NAME-VERSION-RELEASE/files. */
static bool try_list(const struct package_search *search, const char *path, char *name,
		     struct package *package)
{
	bool is_dpkg = package->manager == MANAGER_DPKG;
	char list[PATH_MAX];

	snprintf(list, sizeof(list), is_dpkg ? DPKG_LISTS "/%s" : PACMAN_LISTS "/%s/files", name);
	for (int suffixes = is_dpkg ? 1 : 2; suffixes > 0; suffixes--) {
		char *suffix = strrchr(name, is_dpkg ? '.' : '-');

		if (!suffix)
			return false;
		*suffix = '\0';
	}

	SCOPED(heap) char *text = read_lines(search, list);
	if (!text || !lists_path(text, path))
		return false;
	package_copy_name(package->name, sizeof(package->name), name);
	return true;
}

static bool names_dpkg_list(const char *name, size_t length)
{
	return length >= strlen(".list") && after_prefix(name + length - strlen(".list"), ".list");
}

/* Whether the name has hints[index] in it, and none of the hints before that. */
static bool is_first_hinted_by(const char *name, const char *const *hints, size_t index)
{
	if (!strcasestr(name, hints[index]))
		return false;
	while (index--)
		if (strcasestr(name, hints[index]))
			return false;
	return true;
}

/*
 * Each package has a list of its files, and all of them may be tens of MiB. So packages are tried
 * in this order:
 * - those named like the file;
 * - those that end in a library's major version: libssl3:amd64 for libcrypto.so.3;
 * - those with many programs, such as coreutils;
 * - those named like the path's second directory: python3.11 for lib/python3.11/lib-dynload/x.so;
 * - those named like its last directory: g++-12 for lib/gcc/x86_64-linux-gnu/12/cc1plus;
 * - with `tries_all`, the rest, since every name contains "".
 */
static void search_lists(const struct package_search *search, const char *path, const char *names,
			 bool tries_all, struct package *package)
{
	const char *file = basename(path), *below_top = (strchr(path, '/') ?: path) + 1;
	char stem[16], second[NAME_MAX + 1], parent[PATH_MAX], name[NAME_MAX + 1];

	snprintf(stem, sizeof(stem), "%.*s", (int)strcspn(file, ".-_0123456789"), file);
	snprintf(second, sizeof(second), "%.*s", (int)strcspn(below_top, "/"), below_top);
	snprintf(parent, sizeof(parent), "%.*s", file > path ? (int)(file - path - 1) : 0, path);

	const char *version = strstr(file, ".so.");
	char like_version[16];
	version = version ? version + strlen(".so.") : "/";
	snprintf(like_version, sizeof(like_version), "%.*s:", (int)strcspn(version, "."), version);

	/* A stem of one letter would match too many packages. */
	const char *like_file = strlen(stem) > 1 ? stem : file;
	const char *const hints[] = {
		like_file, like_version, "util",	   "procps", "systemd",
		"libc6",   second,	 basename(parent), "",
	};
	for (size_t hint = 0; hint < ARRAY_LEN(hints) - !tries_all; hint++) {
		for (const char *next = names + 1, *end; (end = strchr(next, '/'));
		     next = end + 1) {
			size_t length = end - next;

			if (length >= sizeof(name) ||
			    (package->manager == MANAGER_DPKG && !names_dpkg_list(next, length)))
				continue;
			*(char *)mempcpy(name, next, length) = '\0';
			if (!is_first_hinted_by(name, hints, hint))
				continue;
			if (clock_ns(CLOCK_MONOTONIC) > search->deadline_ns ||
			    try_list(search, path, name, package))
				return;
		}
	}
	package->is_unowned = tries_all;
}

/* A package has its source after "o:", then each directory after "F:" and its files after "R:". */
static void search_apk_list(char *text, const char *path, struct package *package)
{
	const char *source = "", *file = basename(path);
	size_t directory_length = file > path ? file - path - 1 : 0;
	bool is_in_directory = false;

	for (const char *line; (line = strsep(&text, "\n"));) {
		const char *directory = after_prefix(line, "F:usr/") ?: after_prefix(line, "F:");

		source = after_prefix(line, "o:") ?: source;
		if (directory)
			is_in_directory = strlen(directory) == directory_length &&
					  strncmp(directory, path, directory_length) == 0;
		if (is_in_directory && strcmp(after_prefix(line, "R:") ?: "/", file) == 0) {
			package_copy_name(package->name, sizeof(package->name), source);
			return;
		}
	}
	package->is_unowned = true;
}

/* Returns the manager's list, or the names of its lists. */
static char *find_manager(const struct package_search *search, struct package *package)
{
	/* A system may have a second manager's tools and directory, but few or no files in that. */
	static const struct {
		const char *path;
		const char *sign;
		enum package_manager manager;
	} databases[] = {
		{ DPKG_LISTS, ".list/", MANAGER_DPKG }, { APK_LIST, "\nP:", MANAGER_APK },
		{ PACMAN_LISTS, "-", MANAGER_PACMAN },	{ RPM_DATABASE, "", MANAGER_RPM },
		{ OLD_RPM_DATABASE, "", MANAGER_RPM },
	};

	for (size_t i = 0; i < ARRAY_LEN(databases); i++) {
		SCOPED(heap) char *text = read_lines(search, databases[i].path);

		if (text && strstr(text, databases[i].sign)) {
			package->manager = databases[i].manager;
			return MOVE(text);
		}
	}
	return NULL;
}

/* The names may be old, or another root's. They only tell which lists to read from this root. */
static bool search_by_kept_names(const struct package_search *search, const char *path,
				 struct package *package)
{
	struct package found = *package;

	found.manager = MANAGER_DPKG;
	if (search->dpkg_names && *search->dpkg_names)
		search_lists(search, path, *search->dpkg_names, false, &found);
	if (found.name[0])
		*package = found;
	return found.name[0];
}

struct package package_find(const struct package_search *search, const char *path)
{
	struct package package = { .is_unowned = !package_may_hold(path) };

	if (package.is_unowned || !basename(path)[0] ||
	    clock_ns(CLOCK_MONOTONIC) > search->deadline_ns)
		return package;
	read_distribution(search, &package);

	/* /lib is often a link to /usr/lib, and a package may list a file under either. */
	const char *tail = after_prefix(path, "/usr/") ?: path + 1;
	if (search_by_kept_names(search, tail, &package))
		return package;

	SCOPED(heap) char *text = find_manager(search, &package);
	if (package.manager == MANAGER_APK)
		search_apk_list(text, tail, &package);
	else if (text && package.manager != MANAGER_RPM)
		search_lists(search, tail, text, true, &package);
	if (search->dpkg_names && package.manager == MANAGER_DPKG) {
		free(*search->dpkg_names);
		*search->dpkg_names = MOVE(text);
	}
	return package;
}

#include "commands/shared/source_search.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/error.h"
#include "base/log.h"
#include "base/scoped.h"
#include "base/whole_io.h"
#include "daemon/host/proc_access.h"
#include "daemon/host/source_file.h"
#include "output/source_text.h"

struct search {
	const struct profile *profile;
	const struct target_access *access;
	struct source_listing *listing;
	/* Of the file that was opened. */
	char path[PATH_MAX];
	bool is_under_own_root; /* Of the process that ran it. */
	int refusal; /* Why a file that is there was not opened; or -ENOENT. */
};

static int try_path(struct search *search, enum route route, const char *folder, const char *path)
{
	uint32_t pid = profile_task(search->profile, search->listing->task)->pid;
	struct file_request request = {
		FILE_SOURCE, { .ids = { .pid = pid, .tid = pid } }, route, .path = search->path
	};

	snprintf(search->path, sizeof(search->path), "%s%s", folder, path);

	int fd = target_open(search->access, &request);
	if (fd == -EACCES || fd == -ENOEXEC || fd == -EFBIG)
		search->refusal = fd;
	return fd;
}

/* A class names only its file's base name, and its package gives the folders. */
static int open_java_source(struct search *search, const char *name, const char *file)
{
	static const char *const folders[] = { "", "src/", "src/main/java/" };
	const char *method = strrchr(name, '.') ?: name;
	const char *class = memrchr(name, '.', method - name);
	int package_length = class ? (int)(class + 1 - name) : 0, fd = -ENOENT;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%.*s%s", package_length, name, file);
	for (char *dot = path; (dot = memchr(dot, '.', path + package_length - dot));)
		*dot = '/';
	for (size_t i = 0; fd < 0 && i < ARRAY_LEN(folders); i++)
		fd = try_path(search, ROUTE_HOST_ROOT, folders[i], path);
	return fd;
}

/* A program is seldom built where it runs, so the path's endings are tried under this folder too.
 */
static int open_source(struct search *search, bool has_live_processes)
{
	const char *file = profile_string(search->profile, search->listing->file);
	int fd = file[0] == '/' && has_live_processes ? try_path(search, ROUTE_OWN_ROOT, "", file) :
							-ENOENT;

	search->is_under_own_root = fd >= 0;
	if (fd < 0 && !strchr(file, '/') && strstr(file, ".java"))
		fd = open_java_source(
			search, profile_string(search->profile, search->listing->function), file);
	for (const char *rest = file; fd < 0 && rest && search->refusal == -ENOENT;) {
		fd = try_path(search, ROUTE_HOST_ROOT, "", rest);
		rest = strchr(rest, '/');
		rest = rest ? rest + strspn(rest, "/") : NULL;
	}
	return fd;
}

static const char *explain_refusal(int refusal)
{
	switch (refusal) {
	case -EACCES:
		return "not read, as the file is neither yours nor readable by all";
	case -ENOEXEC:
		return "not read, as the file's name is not that of source code";
	case -EFBIG:
		return "not read, as the file is larger than 16 MiB";
	default:
		return "the file is not here; run cairn report on a .pb.gz from the top of the source tree";
	}
}

static bool is_changed_since_recording(const struct profile *profile, const struct stat *status)
{
	int64_t start_ms = profile_start_ms(profile);

	return start_ms > 0 && (int64_t)(timespec_ns(status->st_mtim) / NS_PER_MS) > start_ms;
}

/* Returns NULL if there is no reason to doubt the text. */
static const char *find_doubt(const struct search *search, const struct stat *status)
{
	const struct profile *profile = search->profile;
	const struct source_listing *listing = search->listing;

	if (source_text_is_other_version(listing, profile_string(profile, listing->function)))
		return "warning: the text does not fit the function's lines, so it seems to be of another version";
	if (profile_task(profile, listing->task)->labels[LABEL_CONTAINER] &&
	    !search->is_under_own_root)
		return "warning: the code ran in a container, whose version may differ from the host's";
	if (!strchr(search->path, '/') && strchr(profile_string(profile, listing->file), '/'))
		return "warning: only its base name matches, so it may be another file";
	if (is_changed_since_recording(profile, status))
		return "warning: the file was written after the recording began, so its lines may have moved";
	return NULL;
}

static bool read_listing(struct search *search, bool has_live_processes)
{
	struct source_listing *listing = search->listing;
	SCOPED(fd) int fd = open_source(search, has_live_processes);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0 || status.st_size > MAX_SOURCE_BYTES)
		return (listing->caveat = strdup(explain_refusal(search->refusal)));

	SCOPED(heap) char *bytes = malloc(status.st_size + 1);
	if (bytes && pread_whole(fd, bytes, status.st_size, 0) < 0)
		return (listing->caveat = strdup("the file could not be read"));
	if (!bytes || !source_text_cut(listing, bytes, status.st_size))
		return false;

	const char *doubt = find_doubt(search, &status);
	if (strcmp(search->path, profile_string(search->profile, listing->file)) == 0)
		return !doubt || (listing->caveat = strdup(doubt));
	if (asprintf(&listing->caveat, "read from %s%s%s", search->path, doubt ? "; " : "",
		     doubt ?: "") < 0)
		listing->caveat = NULL;
	return listing->caveat;
}

static void write_notes(const struct source_listings *listings, FILE *notes)
{
	size_t unread = 0;

	for (size_t i = 0; i < listings->list.count; i++)
		unread += !listings->list.items[i].text;
	if (!listings->has_match)
		fputs("no function matches --source; look up the name without it\n", notes);
	else if (!listings->matching)
		fputs("the functions that match --source have no lines; those need debug information, and a .pb.gz or lines = yes in cairn.conf\n",
		      notes);
	if (listings->matching > listings->list.count)
		fprintf(notes,
			"--source matches %zu functions, and takes the %zu with the most time\n",
			listings->matching, listings->list.count);
	if (unread)
		fprintf(notes,
			"found no source for %zu function%s, so only the lines' numbers are shown\n",
			unread, plural(unread));
}

int source_search(struct source_listings *listings, const struct profile *profile,
		  const struct view *view, struct pattern *pattern,
		  const struct target_access *access, char **notes, struct error *err)
{
	struct proc_access own;
	int rc = source_listings_choose(listings, profile, view, pattern, err);
	if (rc < 0)
		return error_wrap(err, rc, "--source");

	if (!access)
		proc_access_init(&own, NULL);
	for (size_t i = 0; i < listings->list.count; i++) {
		struct search search = { profile, access ?: &own.access, &listings->list.items[i],
					 .refusal = -ENOENT };

		/* A file's PIDs may be anybody's by now. An opener knows which are still targets.
		 */
		if (!read_listing(&search, access))
			return error_no_memory(err);
	}

	size_t size;
	FILE *stream = open_memstream(notes, &size);
	if (stream)
		write_notes(listings, stream);
	return stream && fclose(stream) == 0 ? 0 : error_no_memory(err);
}

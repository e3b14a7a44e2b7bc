#include "daemon/host/cgroup_tree.h"

#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/container_id.h"
#include "base/error.h"
#include "base/log.h"
#include "base/scoped.h"
#include "daemon/host/cgroup_mount.h"
#include "daemon/host/cgroup_path.h"

DEFINE_SCOPED(tree_walk, FTS, fts_close)

/* Returns where the path begins in a line of /proc/PID/cgroup, or else all of the text. */
static const char *skip_line_start(const struct cgroup_mount *mount, const char *text)
{
	char start[64];

	snprintf(start, sizeof(start), "%u:%s:", mount->hierarchy, mount->controller);
	return strncmp(text, start, strlen(start)) == 0 ? text + strlen(start) : text;
}

const char *cgroup_tree_strip_mount(const char *path)
{
	struct cgroup_mount mount;

	cgroup_mount_find(&mount);
	if (path[0] != '/')
		return skip_line_start(&mount, path);
	if (strncmp(path, mount.directory, strlen(mount.directory)) == 0 &&
	    cgroup_path_is_under(path, mount.directory))
		return path + strlen(mount.directory);
	return cgroup_path_is_under(path, USUAL_CGROUP_MOUNT) ? path + strlen(USUAL_CGROUP_MOUNT) :
								path;
}

static bool is_in_mount(const struct cgroup_mount *mount, const char *directory)
{
	struct stat top, status;

	return stat(mount->directory, &top) == 0 && stat(directory, &status) == 0 &&
	       status.st_dev == top.st_dev;
}

static bool directory_of(const char *path, char out[PATH_MAX])
{
	struct cgroup_mount mount;

	return cgroup_mount_find(&mount) &&
	       snprintf(out, PATH_MAX, "%s/%s/.", mount.directory, path) < PATH_MAX &&
	       is_in_mount(&mount, out);
}

bool cgroup_tree_has(const char *path)
{
	char directory[PATH_MAX];

	return directory_of(path, directory);
}

int cgroup_tree_include_path(struct cgroup_rules *rules, const char *path, struct error *err)
{
	struct cgroup_mount mount;
	bool is_ours = cgroup_mount_find(&mount) && is_in_mount(&mount, path);
	bool is_foreign = !is_ours && cgroup_mount_is_version_1(path);
	SCOPED(heap) char *directory = is_ours ? realpath(path, NULL) : NULL;
	const char *inside = cgroup_tree_strip_mount(directory ? directory : path);

	if (!is_foreign && cgroup_tree_has(inside))
		return cgroup_rules_add(rules, inside, true, err);
	return error_set(err, -ENOENT,
			 "%s '%s'; use the path on the '%u:%s:' line of /proc/PID/cgroup",
			 !is_foreign	 ? "there is no cgroup" :
			 mount.hierarchy ? "only the cgroups of one hierarchy can be sampled, not" :
					   "only version 2 cgroups can be sampled, not",
			 path, mount.hierarchy, mount.controller);
}

static FTS *start_walk(char *directory)
{
	return fts_open((char *[]){ directory, NULL },
			FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT | FTS_XDEV, NULL);
}

/* Walks the whole tree; NULL if there is none. */
static FTS *start_at_top(struct cgroup_mount *mount)
{
	return cgroup_mount_find(mount) ? start_walk(mount->directory) : NULL;
}

static const char *path_of(const struct cgroup_mount *mount, const FTSENT *entry)
{
	return entry->fts_path + strlen(mount->directory);
}

int cgroup_tree_include_matching(struct cgroup_rules *rules,
				 bool (*matches)(void *context, const char *path), void *context,
				 struct error *err)
{
	struct cgroup_mount mount;
	SCOPED(tree_walk) FTS *walk = start_at_top(&mount);
	int count = 0;

	if (!walk)
		return error_set(err, -ENOENT,
				 "no cgroups are mounted; mount them at " USUAL_CGROUP_MOUNT
				 ", or use -p");
	for (FTSENT *entry; (entry = fts_read(walk));) {
		if (entry->fts_info != FTS_D || !matches(context, path_of(&mount, entry)))
			continue;

		int rc = cgroup_rules_add(rules, path_of(&mount, entry), true, err);
		if (rc < 0)
			return rc;
		fts_set(walk, entry, FTS_SKIP);
		count++;
	}
	return count;
}

void cgroup_tree_visit_processes(const char *path, void (*visit)(void *context, uint32_t pid),
				 void *context)
{
	char directory[PATH_MAX], line[32];
	SCOPED(tree_walk) FTS *walk = directory_of(path, directory) ? start_walk(directory) : NULL;

	for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
		if (strcmp(entry->fts_name, "cgroup.procs") != 0)
			continue;

		SCOPED(stream) FILE *list = fopen(entry->fts_path, "re");
		while (list && fgets(line, sizeof(line), list)) {
			uint32_t pid = strtoul(line, NULL, 10);

			/* A process of another PID namespace is listed as 0. */
			if (pid)
				visit(context, pid);
		}
	}
}

int cgroup_tree_visit_included(const struct cgroup_rules *rules,
			       int (*visit)(void *context, const char *directory, uint64_t id),
			       void *context)
{
	struct cgroup_mount mount;
	SCOPED(tree_walk) FTS *walk = start_at_top(&mount);
	int rc = 0;

	for (FTSENT *entry; rc == 0 && walk && (entry = fts_read(walk));) {
		if (entry->fts_info != FTS_D)
			continue;

		struct cgroup_ruling ruling = cgroup_rules_apply(rules, path_of(&mount, entry));
		if (ruling.differs_below)
			continue;
		fts_set(walk, entry, FTS_SKIP);
		if (ruling.is_included)
			rc = visit(context, entry->fts_path, entry->fts_ino);
	}
	return rc;
}

void cgroup_tree_find_path(uint64_t id, char out[SAMPLE_MAX_CGROUP_BYTES])
{
	struct cgroup_mount mount;
	SCOPED(tree_walk) FTS *walk = start_at_top(&mount);

	out[0] = '\0';
	for (const FTSENT *entry; walk && !out[0] && (entry = fts_read(walk));)
		if (entry->fts_info == FTS_D && entry->fts_ino == id)
			snprintf(out, SAMPLE_MAX_CGROUP_BYTES, "%.*s/", SAMPLE_MAX_CGROUP_BYTES - 2,
				 path_of(&mount, entry));
}

/* Whether version 2 shows this version 1 cgroup's first process in no container. False if empty. */
static bool is_unknown_to_version_2(const char *directory)
{
	char path[PATH_MAX], line[32];
	struct cgroup_membership cgroup;
	struct cgroup_names names;

	snprintf(path, sizeof(path), "%s/cgroup.procs", directory);
	SCOPED(stream) FILE *list = fopen(path, "re");
	if (!list || !fgets(line, sizeof(line), list) ||
	    !cgroup_membership_read(strtoul(line, NULL, 10), "", &cgroup))
		return false;
	cgroup_path_names(cgroup.path, &names);
	return !names.ids.container[0];
}

void cgroup_tree_warn_of_unseen_containers(void)
{
	struct cgroup_mount ours, systemd;
	bool has_both = cgroup_mount_find(&ours) && ours.hierarchy == 0 &&
			cgroup_mount_of_controller("name=systemd", systemd.directory);
	SCOPED(tree_walk) FTS *walk = has_both ? start_walk(systemd.directory) : NULL;

	for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
		struct cgroup_names names;
		const char *id = names.ids.container;

		if (entry->fts_info != FTS_D)
			continue;
		cgroup_path_names(path_of(&systemd, entry), &names);
		if (id[0] && is_unknown_to_version_2(entry->fts_path)) {
			log_line(
				"cairn cannot tell containers such as %.*s, or their pods, from the host: they have cgroups only of version 1; upgrade their runtime, or run cairn so: unshare --mount sh -c 'umount %s && cairn ...'",
				container_id_shown_length(id), id, ours.directory);
			return;
		}
	}
}

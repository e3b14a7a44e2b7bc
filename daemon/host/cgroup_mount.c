#include "daemon/host/cgroup_mount.h"

#include <fnmatch.h>
#include <linux/magic.h>
#include <mntent.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "base/array.h"
#include "base/prefix.h"
#include "base/scoped.h"
#include "daemon/host/cgroup_path.h"

enum {
	TOP_CGROUP_ID = 1
};

static bool is_on(const char *path, long magic)
{
	struct statfs file_system;

	return statfs(path, &file_system) == 0 && file_system.f_type == magic;
}

bool cgroup_mount_is_version_1(const char *directory)
{
	return is_on(directory, CGROUP_SUPER_MAGIC);
}

/* A mount that is listed may be hidden under a later one. */
static bool holds_controller(const struct mntent *mount, const char *controller)
{
	if (!controller[0])
		return strcmp(mount->mnt_type, "cgroup2") == 0 &&
		       is_on(mount->mnt_dir, CGROUP2_SUPER_MAGIC);
	return strcmp(mount->mnt_type, "cgroup") == 0 && hasmntopt(mount, controller) &&
	       cgroup_mount_is_version_1(mount->mnt_dir);
}

bool cgroup_mount_of_controller(const char *controller, char out[CGROUP_MOUNT_SIZE])
{
	snprintf(out, CGROUP_MOUNT_SIZE, USUAL_CGROUP_MOUNT);
	if (!controller[0] && is_on(out, CGROUP2_SUPER_MAGIC))
		return true;

	SCOPED(stream) FILE *mounts = fopen("/proc/self/mounts", "re");
	for (const struct mntent *mount; mounts && (mount = getmntent(mounts));) {
		if (holds_controller(mount, controller)) {
			snprintf(out, CGROUP_MOUNT_SIZE, "%s", mount->mnt_dir);
			return true;
		}
	}
	return false;
}

/* A container may have only a part of the hierarchy. The last mount at a place hides the others. */
static void find_top(struct cgroup_mount *mount)
{
	SCOPED(stream) FILE *mounts = fopen("/proc/self/mountinfo", "re");
	char top[CGROUP_MOUNT_SIZE], directory[CGROUP_MOUNT_SIZE];

	while (mounts && fscanf(mounts, "%*s %*s %*s %1023s %1023s %*[^\n]", top, directory) == 2)
		if (strcmp(directory, mount->directory) == 0)
			snprintf(mount->top, sizeof(mount->top), "%s", strcmp(top, "/") ? top : "");
}

static bool holds_this_process(const char *directory, const char *below)
{
	char path[3 * CGROUP_MOUNT_SIZE], line[32];

	snprintf(path, sizeof(path), "%s%scgroup.procs", directory, below);
	SCOPED(stream) FILE *processes = fopen(path, "re");
	while (processes && fgets(line, sizeof(line), processes))
		if (strtol(line, NULL, 10) == getpid())
			return true;
	return false;
}

/* Extends `namespace_root` by so many levels, until `own_path` below it holds this process. */
static bool find_namespace_root(struct cgroup_mount *mount, size_t levels, const char *own_path)
{
	char *root = mount->namespace_root, path[2 * CGROUP_MOUNT_SIZE];
	size_t length = strlen(root);

	snprintf(path, sizeof(path), "%s%s", mount->directory, root);
	if (levels == 0)
		return holds_this_process(path, own_path);

	SCOPED(directory) DIR *children = opendir(path);
	for (const struct dirent *child; children && (child = readdir(children));) {
		snprintf(root + length, sizeof(mount->namespace_root) - length, "/%s",
			 child->d_name);
		if (child->d_type == DT_DIR && child->d_name[strspn(child->d_name, ".")] &&
		    find_namespace_root(mount, levels - 1, own_path))
			return true;
	}
	root[length] = '\0';
	return false;
}

bool cgroup_mount_find(struct cgroup_mount *out)
{
	static const char *const controllers[] = { "", "name=systemd", "perf_event", "pids",
						   "cpu" };

	*out = (struct cgroup_mount){ .controller = "", .root_id = TOP_CGROUP_ID };
	for (size_t i = 0; i < ARRAY_LEN(controllers); i++) {
		struct cgroup_membership own = { 0 };
		struct stat status;

		if (!cgroup_mount_of_controller(controllers[i], out->directory) ||
		    stat(out->directory, &status) != 0)
			continue;
		cgroup_membership_read(getpid(), controllers[i], &own);
		out->controller = controllers[i];
		out->hierarchy = own.hierarchy;
		out->root_id = status.st_ino;
		find_top(out);
		if (fnmatch("+(/..)", out->top, FNM_EXTMATCH) == 0)
			find_namespace_root(out, strlen(out->top) / strlen("/.."), own.path);
		return true;
	}
	return false;
}

bool cgroup_mount_is_known_to_perf(const struct cgroup_mount *mount)
{
	/* With no line of its own, the controller is in version 2, whose number is 0. */
	struct cgroup_membership own = { 0 };

	cgroup_membership_read(getpid(), "perf_event", &own);
	return own.hierarchy == mount->hierarchy;
}

static bool is_listed(char *list, const char *name)
{
	for (const char *item; (item = strsep(&list, ","));)
		if (strcmp(item, name) == 0)
			return true;
	return false;
}

/* A path that is too long becomes that of an ancestor, as in BPF. */
static void copy_with_slash(const char *path, char out[SAMPLE_MAX_CGROUP_BYTES])
{
	snprintf(out, SAMPLE_MAX_CGROUP_BYTES, "%s%s", path, path[1] ? "/" : "");
	strrchr(out, '/')[1] = '\0';
}

bool cgroup_membership_read(uint32_t pid, const char *controller, struct cgroup_membership *out)
{
	char name[32];

	snprintf(name, sizeof(name), "/proc/%u/cgroup", pid);
	SCOPED(stream) FILE *file = fopen(name, "re");
	SCOPED(heap) char *line = NULL;
	size_t capacity = 0;

	/* Each line is HIERARCHY:CONTROLLER,CONTROLLER:PATH. */
	while (file && getline(&line, &capacity, file) > 0) {
		char *path = line;
		const char *hierarchy = strsep(&path, ":");
		char *controllers = strsep(&path, ":");

		if (!path || path[0] != '/' || !is_listed(controllers, controller))
			continue;
		*strchrnul(path, '\n') = '\0';
		out->hierarchy = strtoul(hierarchy, NULL, 10);
		copy_with_slash(path, out->path);
		return true;
	}
	return false;
}

/* /proc gives the shortest way from the namespace's root, which need not pass the mount's top.
 * A way that climbs above that top keeps a "/../", and so begins as OUTSIDE_CGROUP_PATH does. */
static void follow_from_namespace_root(const char *root, const char *way,
				       char out[SAMPLE_MAX_CGROUP_BYTES])
{
	const char *end = root + strlen(root);

	for (; after_prefix(way, "/../") && end > root; way += strlen("/.."))
		end = memrchr(root, '/', end - root);
	if (snprintf(out, SAMPLE_MAX_CGROUP_BYTES, "%.*s%s", (int)(end - root), root, way) >=
	    SAMPLE_MAX_CGROUP_BYTES)
		strrchr(out, '/')[1] = '\0';
}

void cgroup_mount_path_of(const struct cgroup_mount *mount, uint32_t pid,
			  char out[SAMPLE_MAX_CGROUP_BYTES])
{
	struct cgroup_membership cgroup;

	if (!cgroup_membership_read(pid, mount->controller, &cgroup))
		out[0] = '\0';
	else if (mount->namespace_root[0])
		follow_from_namespace_root(mount->namespace_root, cgroup.path, out);
	else if (cgroup_path_is_under(cgroup.path, mount->top))
		snprintf(out, SAMPLE_MAX_CGROUP_BYTES, "%s", cgroup.path + strlen(mount->top));
	else /* The rest may still tell a container or a pod. */
		snprintf(out, SAMPLE_MAX_CGROUP_BYTES, OUTSIDE_CGROUP_PATH "%.500s",
			 cgroup.path + 1);
}

#include "commands/shared/throttling.h"

#include <string.h>

#include "base/scoped.h"
#include "daemon/host/cgroup_mount.h"

/* Version 2 counts microseconds, and version 1 nanoseconds. */
static uint64_t read_throttled_ns(const char *path)
{
	SCOPED(stream) FILE *file = fopen(path, "re");

	for (char line[128]; file && fgets(line, sizeof(line), file);) {
		uint64_t value = strtoull(line + strcspn(line, " "), NULL, 10);

		if (strncmp(line, "throttled_usec ", strlen("throttled_usec ")) == 0)
			return value * 1000;
		if (strncmp(line, "throttled_time ", strlen("throttled_time ")) == 0)
			return value;
	}
	return 0;
}

/* Watches the cgroup and each one above it, in the hierarchy that has the controller. */
static void watch(struct throttling *throttling, const char *controller, const char *path)
{
	char mount[CGROUP_MOUNT_SIZE];

	if (!cgroup_mount_of_controller(controller, mount))
		return;
	for (const char *end = path + strlen(path); end; end = memrchr(path, '/', end - path)) {
		char *stat_path;

		if (asprintf(&stat_path, "%s%.*s/cpu.stat", mount, (int)(end - path), path) < 0)
			return;
		if (!vector_push(
			    &throttling->cgroups,
			    (struct throttled_cgroup){ stat_path, read_throttled_ns(stat_path) }))
			free(stat_path);
	}
}

void throttling_watch_cgroup(struct throttling *throttling, const char *path)
{
	struct cgroup_mount mount;

	/* In version 1, systemd and runtimes give a cgroup the same path in every hierarchy. */
	if (cgroup_mount_find(&mount))
		watch(throttling, mount.hierarchy ? "cpu" : "", path);
}

void throttling_watch_process(struct throttling *throttling, uint32_t pid)
{
	struct cgroup_membership cgroup;

	if (cgroup_membership_read(pid, "cpu", &cgroup))
		watch(throttling, "cpu", cgroup.path);
	else if (cgroup_membership_read(pid, "", &cgroup))
		watch(throttling, "", cgroup.path);
}

uint64_t throttling_ns(const struct throttling *throttling)
{
	uint64_t most_ns = 0;

	for (size_t i = 0; i < throttling->cgroups.count; i++) {
		const struct throttled_cgroup *cgroup = &throttling->cgroups.items[i];
		uint64_t now_ns = read_throttled_ns(cgroup->stat_path);

		if (now_ns > cgroup->start_ns + most_ns)
			most_ns = now_ns - cgroup->start_ns;
	}
	return most_ns;
}

void throttling_deinit(struct throttling *throttling)
{
	for (size_t i = 0; i < throttling->cgroups.count; i++)
		free(throttling->cgroups.items[i].stat_path);
	vector_deinit(&throttling->cgroups);
}

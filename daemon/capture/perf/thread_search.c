#include "daemon/capture/perf/thread_search.h"

#include <errno.h>
#include <sys/resource.h>

#include "base/hash_map.h"
#include "base/scoped.h"
#include "daemon/capture/perf/descendants.h"
#include "daemon/host/cgroup_mount.h"
#include "daemon/host/cgroup_rules.h"
#include "daemon/host/host.h"
#include "daemon/host/proc_files.h"

enum {
	MAX_SEARCHES = 4
};

struct search {
	struct thread_search wanted;
	struct cgroup_mount mount;
	int (*visit)(void *context, uint32_t tid);
	void *context;
	struct hash_map seen;
};

static int visit_new_threads(struct search *search, uint32_t pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%u/task", pid);
	SCOPED(directory) DIR *threads = opendir(path);
	for (uint32_t tid; (tid = proc_next_id(threads));) {
		if (hash_map_get(&search->seen, tid).number)
			continue;
		if (!hash_map_put(&search->seen, (struct hash_slot){ tid, .number = true }))
			return -ENOMEM;

		int rc = search->visit(search->context, tid);
		if (rc < 0 && rc != -ESRCH && rc != -EACCES && rc != -ENOENT)
			return rc;
	}
	return 0;
}

static bool is_wanted(const struct search *search, uint32_t pid)
{
	char path[SAMPLE_MAX_CGROUP_BYTES];

	if (search->wanted.cgroups) {
		cgroup_mount_path_of(&search->mount, pid, path);
		return path[0] && cgroup_rules_apply(search->wanted.cgroups, path).is_included;
	}
	return !search->wanted.descendants || descendants_has(search->wanted.descendants, pid) ||
	       hash_map_get(&search->seen, proc_read_status(pid).parent).number;
}

int thread_search_run(struct thread_search wanted, int (*visit)(void *context, uint32_t tid),
		      void *context)
{
	struct search search = { .wanted = wanted, .visit = visit, .context = context };
	size_t known = SIZE_MAX;
	int rc = 0;

	if (wanted.cgroups)
		cgroup_mount_find(&search.mount);
	/* Each thread takes a descriptor for each CPU. */
	host_raise_limit(RLIMIT_NOFILE);
	for (int i = 0; rc == 0 && i < MAX_SEARCHES && known != search.seen.count; i++) {
		SCOPED(directory) DIR *proc = opendir("/proc");

		known = search.seen.count;
		for (uint32_t pid; rc == 0 && (pid = proc_next_id(proc));)
			if (is_wanted(&search, pid))
				rc = visit_new_threads(&search, pid);
	}
	hash_map_deinit(&search.seen);
	return rc;
}

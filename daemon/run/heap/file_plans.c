#include "daemon/run/heap/file_plans.h"

#include <errno.h>

#include "base/exit_status.h"
#include "daemon/pipeline/heap/probe_plan.h"
#include "daemon/sandbox/channel.h"
#include "daemon/sandbox/child.h"

enum {
	MAX_KNOWN_FILES = 16384,
	PLANNER_MEMORY_BYTES = 512 << 20,
};

static int send_plan(void *fd, struct child_links *links)
{
	SCOPED(heap) struct probe_plan *plan = calloc(1, sizeof(*plan));

	if (!plan)
		return EXIT_FAILED;
	probe_plan_make(*(const int *)fd, plan);
	return channel_send(links->channel, plan, sizeof(*plan), -1) < 0 ? EXIT_FAILED : EXIT_DONE;
}

/* One process for each file, so that a hostile one cannot put probes in another. */
static bool ask_planner(int fd, struct probe_plan *out)
{
	struct child_job job = { .name = "cairn-planner",
				 .kept_fds = &fd,
				 .kept_count = 1,
				 .run = send_plan,
				 .context = &fd,
				 .max_memory_bytes = PLANNER_MEMORY_BYTES,
				 .shares_no_memory = true };
	SCOPED(child) struct child planner = { 0 };
	struct error err;

	return child_start_confined(&planner, &job, &err) == 0 &&
	       child_receive(&planner, out, sizeof(*out)) && out->count <= MAX_FILE_SITES;
}

int file_plans_add_site(struct file_plans *plans, const struct heap_site *site)
{
	int rc = plans->site_count < MAX_HEAP_SITES ?
			 heap_probes_describe(plans->probes, plans->site_count, site) :
			 -ENOSPC;

	return rc < 0 ? rc : (int)plans->site_count++;
}

static int add_plan(struct file_plans *plans, uint64_t key, const struct probe_plan *made)
{
	SCOPED(heap)
	struct file_plan *plan = malloc(sizeof(*plan) + made->count * sizeof(*plan->file_offsets));

	if (!plan)
		return -ENOMEM;
	*plan = (struct file_plan){ made->traits,
				    { plans->site_count, made->count, plan->file_offsets } };
	for (size_t i = 0; i < made->count; i++) {
		int rc = file_plans_add_site(plans, &made->sites[i].site);

		if (rc < 0)
			return rc;
		plan->file_offsets[i] = made->sites[i].file_offset;
	}
	if (!hash_map_put(&plans->by_file, (struct hash_slot){ key, .pointer = plan }))
		return -ENOMEM;
	plan = NULL;
	return 0;
}

/* Those with probes are few, as they use up the sites. */
static bool free_if_plain(void *plan, void *context)
{
	return !((const struct file_plan *)plan)->probes.count &&
	       hash_map_free_value(plan, context);
}

int file_plans_find(struct file_plans *plans, int fd, const struct file_plan **out)
{
	struct stat status;
	if (fstat(fd, &status) != 0)
		return -errno;

	uint64_t key = file_key(&status) ^ hash_u64(timespec_ns(status.st_ctim));
	*out = hash_map_get(&plans->by_file, key).pointer;
	if (*out)
		return 0;
	if (plans->by_file.count >= MAX_KNOWN_FILES)
		hash_map_sweep(&plans->by_file, free_if_plain, NULL);

	SCOPED(heap) struct probe_plan *made = malloc(sizeof(*made));
	if (!made)
		return -ENOMEM;
	if (!ask_planner(fd, made)) {
		made->traits = HEAP_DEFIES_PROBES;
		made->count = 0;
	}

	int rc = add_plan(plans, key, made);
	*out = hash_map_get(&plans->by_file, key).pointer;
	return rc;
}

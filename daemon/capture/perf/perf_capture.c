/* Capture through perf alone. The opener holds the events, and the worker gets only their rings. */
#include <string.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/log.h"
#include "base/scoped.h"
#include "daemon/capture/feed.h"
#include "daemon/capture/perf/kallsyms.h"
#include "daemon/capture/perf/perf_events.h"
#include "daemon/capture/perf/perf_reader.h"
#include "daemon/host/cgroup_tree.h"

struct perf_sampler {
	struct sampler base;
	struct perf_setup setup;
	struct descendants *descendants;

	/* In the opener. */
	struct perf_events events;
	struct kallsyms kallsyms;

	/* In the worker. */
	struct perf_reader *reader;
	uint64_t counted_lost;
	uint64_t lost_in_records; /* The part of it that the rings have told. */
};

static struct perf_sampler *perf_of(const struct sampler *sampler)
{
	return (struct perf_sampler *)sampler;
}

static int init(struct sampler *base, struct error *err)
{
	struct perf_sampler *sampler = perf_of(base);
	int rc = perf_setup_init(&sampler->setup, &base->options, err);

	if (rc == 0 && base->target_kind != TARGET_PIDS)
		rc = perf_setup_check_target(-1, err);
	if (rc == 0)
		rc = descendants_new(&sampler->descendants, err);
	if (rc < 0)
		return rc;

	void *lost = mmap(NULL, sizeof(*base->losses), PROT_READ | PROT_WRITE,
			  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (lost == MAP_FAILED)
		return error_no_memory(err);
	base->losses = lost;
	base->misses_kernel = !sampler->setup.sees_kernel;
	base->is_short_of_memory = sampler->setup.is_short_of_memory;
	sampler->events = (struct perf_events){ .sampler = base,
						.setup = &sampler->setup,
						.descendants = sampler->descendants };
	return 0;
}

static void deinit(struct sampler *sampler)
{
	if (sampler->losses)
		munmap((void *)sampler->losses, sizeof(*sampler->losses));
	descendants_free(perf_of(sampler)->descendants);
}

static int set_cgroups(struct sampler *sampler, struct error *err)
{
	(void)err;
	if (perf_of(sampler)->setup.follows_cgroup_members)
		log_line(
			"with version 1 cgroups, perf samples the processes that are in the target now and their children; it misses any that join later, as after a restart");
	return 0;
}

static int mark(struct sampler *sampler, uint32_t pid, struct error *err)
{
	descendants_add(perf_of(sampler)->descendants, pid);
	return perf_setup_check_target((int)pid, err);
}

static bool is_marked(const struct sampler *sampler, uint32_t pid)
{
	return descendants_has(perf_of(sampler)->descendants, pid);
}

static int follow_forks(struct sampler *sampler, struct error *err)
{
	struct descendants *descendants = perf_of(sampler)->descendants;
	int rc = sampler->forks_fd < 0 ? descendants_follow(descendants, err) : 0;

	sampler->forks_fd = descendants_fd(descendants);
	if (rc == 0)
		descendants_update(descendants);
	return rc;
}

static int describe_task(const struct sampler *sampler, uint32_t pid, uint32_t tid,
			 struct task_facts *out)
{
	const struct perf_setup *setup = &perf_of(sampler)->setup;
	enum membership membership = sampler_check_target(sampler, pid, tid);

	if (membership == MEMBER_NO)
		return sampler->target_kind == TARGET_CGROUPS ? -EXDEV : -EPERM;

	bool is_there = membership == MEMBER_YES &&
			task_facts_read(pid, tid, sampler->options.arguments,
					setup->reads_cgroups ? &sampler->cgroup_mount : NULL, out);
	return is_there ? 0 : -ESRCH;
}

static int find_cgroup(const struct sampler *sampler, uint64_t id,
		       char out[SAMPLE_MAX_CGROUP_BYTES])
{
	char path[SAMPLE_MAX_CGROUP_BYTES];

	if (!perf_of(sampler)->setup.has_cgroup_ids)
		return -EPERM;
	cgroup_tree_find_path(id, path);
	if (sampler->cgroups && !cgroup_rules_apply(sampler->cgroups, path).is_included)
		return -EPERM;
	memcpy(out, path, strlen(path) + 1);
	return 0;
}

static int serve(struct sampler *base, const struct capture_request *request,
		 union capture_reply *reply)
{
	struct perf_sampler *sampler = perf_of(base);

	switch (request->kind) {
	case CAPTURE_OPEN_CPU:
		return perf_events_open_side_band(&sampler->events, request->cpu);
	case CAPTURE_OPEN_RING:
		return perf_events_open_ring(&sampler->events, request->cpu);
	case CAPTURE_ATTACH:
		/* Left until the first sample, this would take longer than a ring takes to fill. */
		if (!base->misses_kernel && base->options.kernel_stacks)
			kallsyms_prepare(&sampler->kallsyms);
		return perf_events_attach(&sampler->events);
	case CAPTURE_STOP:
		reply->totals = perf_events_stop(&sampler->events);
		return 0;
	case CAPTURE_DESCRIBE_TASK:
		return describe_task(base, request->pid, request->tid, &reply->task);
	case CAPTURE_FIND_CGROUP:
		return find_cgroup(base, request->cgroup_id, reply->cgroup);
	default:
		return -EPERM;
	}
}

static bool name_kernel_code(struct sampler *sampler, struct kernel_name *names, size_t count)
{
	kallsyms_name(&perf_of(sampler)->kallsyms, names, count);
	return true;
}

static int open_cpu(void *context, int cpu)
{
	struct feed *feed = context;
	SCOPED(fd)
	int fd = feed_ask(feed, (struct capture_request){ CAPTURE_OPEN_CPU, .cpu = cpu });
	int rc = fd < 0 ? fd :
			  feed_ask(feed, (struct capture_request){ CAPTURE_OPEN_RING, .cpu = cpu });

	if (rc >= 0)
		rc = perf_reader_add_ring(perf_of(feed->sampler)->reader, cpu, rc);
	return rc < 0 ? rc : fd_move(&fd);
}

/* Events can write to a ring only once it is mapped. */
static int attach(void *context)
{
	struct feed *feed = context;
	int rc = perf_reader_map_rings(perf_of(feed->sampler)->reader);

	return rc < 0 ? rc : feed_ask(feed, (struct capture_request){ .kind = CAPTURE_ATTACH });
}

static int open_feed(struct feed *feed, struct error *err)
{
	struct sampler *base = feed->sampler;
	struct perf_sampler *sampler = perf_of(base);
	struct timer_source source = {
		.open = open_cpu,
		.attach = attach,
		.context = feed,
		.ring_bytes = sampler->setup.side_band_bytes,
		.has_build_ids = base->side_band.build_ids,
		.follows_threads = perf_setup_follows_threads(&sampler->setup, base->target_kind),
	};

	if (descendants_protect(sampler->descendants) != 0)
		return error_from_errno(err, "protecting the filter");

	int rc = perf_reader_new(&sampler->setup, base, feed->opener, &sampler->reader, err);
	if (rc < 0)
		return rc;
	base->wakeup_fds[base->wakeup_count++] = perf_reader_wakeup_fd(sampler->reader);
	return cpu_events_new(source, &feed->events, err);
}

static int start_feed(struct feed *feed, const uint32_t *pids, size_t count, struct error *err)
{
	int rc = cpu_events_start(feed->events, err);
	if (rc < 0)
		return rc;

	rc = attach(feed);
	if (rc < 0)
		return perf_setup_explain(rc, err);
	/* Attaching takes a while, and nothing is sampled until it is done. */
	feed->started_ns = clock_ns(CLOCK_MONOTONIC);
	for (size_t i = 0; i < count; i++)
		perf_reader_adopt(perf_of(feed->sampler)->reader, pids[i]);
	if (feed->sampler->target_kind == TARGET_CGROUPS)
		feed->read_by_ns = feed->started_ns + NS_PER_SECOND;
	return 0;
}

static void count_lost(struct perf_sampler *sampler, uint64_t total)
{
	if (total > sampler->counted_lost) {
		sampler->base.losses->all += total - sampler->counted_lost;
		sampler->counted_lost = total;
	}
}

static uint64_t read_feed(struct feed *feed, sample_handler *handler, void *context)
{
	struct perf_sampler *sampler = perf_of(feed->sampler);
	uint64_t read_until_ns = perf_reader_read(sampler->reader, handler, context);
	struct perf_losses losses = perf_reader_take_losses(sampler->reader);

	feed->throttles += losses.throttles;
	count_lost(sampler, sampler->lost_in_records += losses.records);
	/* Once a second, the opener looks for new cgroups of the target. */
	if (read_until_ns >= feed->read_by_ns) {
		feed->read_by_ns = read_until_ns + NS_PER_SECOND;
		attach(feed);
	}
	return read_until_ns;
}

static void stop_feed(struct feed *feed)
{
	struct perf_sampler *sampler = perf_of(feed->sampler);
	union capture_reply reply;

	feed->opener->ask(feed->opener->context, (struct capture_request){ .kind = CAPTURE_STOP },
			  &reply);
	perf_reader_stop(sampler->reader);
	/* A ring tells of a loss only with its next record, and there will be none. */
	count_lost(sampler, reply.totals.lost);
	if (perf_setup_follows_threads(&sampler->setup, feed->sampler->target_kind))
		feed->counted = reply.totals.count;
}

const struct capture_operations perf_capture = {
	.name = "perf",
	.sampler_size = sizeof(struct perf_sampler),
	.reports_only_targets = true,
	.init = init,
	.deinit = deinit,
	.set_cgroups = set_cgroups,
	.mark = mark,
	.is_marked = is_marked,
	.follow_forks = follow_forks,
	.serve = serve,
	.name_kernel_code = name_kernel_code,
	.open_feed = open_feed,
	.start_feed = start_feed,
	.read_feed = read_feed,
	.stop_feed = stop_feed,
};

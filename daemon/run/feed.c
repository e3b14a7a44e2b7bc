#include "daemon/run/feed.h"

#include "base/error.h"
#include "daemon/capture/perf/perf_events.h"

static int open_cpu(void *context, int cpu)
{
	struct feed *feed = context;
	SCOPED(fd) int fd = remote_access_open_timer(feed->remote, cpu);

	if (fd < 0 || !feed->reader)
		return fd_move(&fd);

	int rc = remote_access_open_ring(feed->remote, cpu);
	if (rc >= 0)
		rc = perf_reader_add_ring(feed->reader, cpu, rc);
	return rc < 0 ? rc : fd_move(&fd);
}

/* Events can write to a ring only once it is mapped. */
static int attach(void *context)
{
	struct feed *feed = context;

	if (!feed->reader)
		return 0;

	int rc = perf_reader_map_rings(feed->reader);
	return rc < 0 ? rc : remote_access_attach(feed->remote);
}

int feed_init(struct feed *feed, struct sampler *sampler, struct remote_access *remote,
	      struct feed_options options, struct error *err)
{
	const struct perf_setup *setup = sampler_perf_setup(sampler);
	struct timer_source source = {
		.open = open_cpu,
		.attach = attach,
		.context = feed,
		.ring_bytes = setup ? setup->side_band_bytes : SIDE_BAND_RING_BYTES,
		.has_build_ids = sampler_side_band(sampler).build_ids,
		.follows_threads = setup && perf_setup_follows_threads(setup, options.target.kind),
	};
	struct task_source tasks = { remote_access_describe_task, remote_access_find_cgroup,
				     remote };

	*feed = (struct feed){ .sampler = sampler,
			       .remote = remote,
			       .follows_threads = source.follows_threads,
			       .next_search_ns = UINT64_MAX };
	if (setup && options.will_start && options.target.kind == TARGET_CGROUPS)
		feed->next_search_ns = clock_ns(CLOCK_MONOTONIC) + NS_PER_SECOND;

	int rc = setup ? perf_reader_new(setup, options.target, tasks, &feed->reader, err) :
			 sample_ring_new(sampler_rings(sampler), &feed->ring, err);
	return rc == 0 && options.will_start ? cpu_events_new(source, &feed->events, err) : rc;
}

int feed_start(struct feed *feed, struct error *err)
{
	int rc = cpu_events_start(feed->events, err);
	if (rc < 0)
		return rc;

	rc = attach(feed);
	return rc < 0 ? perf_setup_explain(rc, err) : 0;
}

size_t feed_list_waits(const struct feed *feed, struct pollfd out[MAX_FEED_WAITS])
{
	const struct ring_set *rings = sampler_rings(feed->sampler);
	size_t count = 0;

	out[count++] = (struct pollfd){ cpu_events_wakeup_fd(feed->events), POLLIN, 0 };
	if (feed->reader)
		out[count++] = (struct pollfd){ perf_reader_wakeup_fd(feed->reader), POLLIN, 0 };
	for (uint32_t i = 0; i < rings->count; i++)
		out[count++] = (struct pollfd){ rings->fds[i], POLLIN, 0 };
	return count;
}

static void count_lost(struct feed *feed, uint64_t total)
{
	if (total > feed->lost) {
		sampler_add_lost(feed->sampler, total - feed->lost);
		feed->lost = total;
	}
}

uint64_t feed_read(struct feed *feed, sample_handler *handler, void *context)
{
	if (feed->ring) {
		uint64_t read_until_ns = sample_ring_read(feed->ring, handler, context);

		/* Not before: a sample during the read would use it up. poll sees later ones. */
		sampler_allow_wakeup(feed->sampler);
		return read_until_ns;
	}

	uint64_t read_until_ns = perf_reader_read(feed->reader, handler, context);
	struct perf_losses losses = perf_reader_take_losses(feed->reader);
	feed->throttles += losses.throttles;
	count_lost(feed, feed->lost_in_records += losses.records);
	if (read_until_ns >= feed->next_search_ns) {
		feed->next_search_ns = read_until_ns + NS_PER_SECOND;
		attach(feed);
	}
	return read_until_ns;
}

void feed_drain_side_band(struct feed *feed, struct side_band_queue *queue)
{
	if (feed->events)
		cpu_events_drain(feed->events, queue);
}

void feed_read_all(struct feed *feed, sample_handler *handler, void *context)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	while (feed_read(feed, handler, context) < now_ns)
		continue;
	if (feed->reader)
		perf_reader_flush(feed->reader, handler, context);
}

void feed_stop(struct feed *feed)
{
	cpu_events_stop(feed->events);
	feed->next_search_ns = UINT64_MAX;
	if (!feed->reader)
		return;

	struct perf_totals totals = remote_access_stop_events(feed->remote);
	/* A ring tells of a loss only with its next record, and there will be none. */
	count_lost(feed, totals.lost);
	feed->counted = feed->follows_threads ? totals.count : 0;
}

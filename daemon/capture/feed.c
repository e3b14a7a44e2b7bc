#include "daemon/capture/feed.h"

int feed_init(struct feed *feed, struct sampler *sampler, const struct capture_link *opener,
	      struct error *err)
{
	*feed = (struct feed){ .sampler = sampler, .opener = opener, .read_by_ns = UINT64_MAX };
	return sampler->operations->open_feed(feed, err);
}

int feed_start(struct feed *feed, const uint32_t *pids, size_t count, struct error *err)
{
	feed->started_ns = clock_ns(CLOCK_MONOTONIC);
	return feed->sampler->operations->start_feed(feed, pids, count, err);
}

size_t feed_list_waits(const struct feed *feed, struct pollfd out[MAX_FEED_WAITS])
{
	size_t count = 0;

	out[count++] = (struct pollfd){ cpu_events_wakeup_fd(feed->events), POLLIN, 0 };
	for (size_t i = 0; i < feed->sampler->wakeup_count; i++)
		out[count++] = (struct pollfd){ feed->sampler->wakeup_fds[i], POLLIN, 0 };
	return count;
}

uint64_t feed_read(struct feed *feed, sample_handler *handler, void *context)
{
	return feed->sampler->operations->read_feed(feed, handler, context);
}

void feed_read_all(struct feed *feed, sample_handler *handler, void *context)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	while (feed_read(feed, handler, context) < now_ns)
		continue;
}

void feed_stop(struct feed *feed)
{
	cpu_events_stop(feed->events);
	feed->read_by_ns = UINT64_MAX;
	if (feed->sampler->operations->stop_feed)
		feed->sampler->operations->stop_feed(feed);
}

int feed_ask(const struct feed *feed, struct capture_request request)
{
	union capture_reply unused;

	return feed->opener->ask(feed->opener->context, request, &unused);
}

#include "output/history/scan.h"

#include <errno.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/scoped.h"
#include "output/history/store_copies.h"

struct reading {
	const struct store *store;
	struct merger *merger;
	struct scan scan;
	const struct copy_finder *copies;
	pthread_mutex_t handler_lock;
	atomic_size_t next;
	atomic_bool is_out_of_memory;
};

static void *read_segments(void *context)
{
	struct reading *reading = context;
	struct merger *merger = reading->merger;

	for (size_t i; !reading->is_out_of_memory &&
		       (i = reading->next++) < reading->store->segments.count;) {
		const struct store_segment *segment = &reading->store->segments.items[i];
		/* A rollup fills a hole only from the segments whose names say that they overlap it. */
		struct holes holes =
			holes_between(reading->scan.holes, segment->start_ms, segment->end_ms);
		struct segment_report report = { 0 };

		if (!segment->is_open &&
		    !holes_leave_any(holes, &merger->selection, segment->start_ms, segment->end_ms))
			continue;

		SCOPED(fd)
		int fd = copy_finder_original(reading->copies, i) ?
				 -EEXIST :
				 store_open_segment(reading->store, segment);
		int rc = fd < 0 ? fd : segment_read_around(fd, holes, merger, &report);
		pthread_mutex_lock(&reading->handler_lock);
		if (rc == -ENOMEM)
			reading->is_out_of_memory = true;
		/* One that retention has just removed is a gap like any other. */
		else if (rc != -ENOENT)
			reading->scan.handle(reading->scan.context, segment, rc, &report);
		pthread_mutex_unlock(&reading->handler_lock);
	}
	return NULL;
}

int store_scan(const struct store *store, struct merger *merger, struct scan scan)
{
	SCOPED(copy_finder) struct copy_finder copies;
	if (!copy_finder_init(&copies, store))
		return -ENOMEM;

	struct reading reading = { store, merger, scan, &copies,
				   .handler_lock = PTHREAD_MUTEX_INITIALIZER };
	pthread_t helper;
	/* One thread decodes while the other merges. A third would only wait. */
	bool has_helper = scan.order == STORE_ANY_ORDER &&
			  pthread_create(&helper, NULL, read_segments, &reading) == 0;

	read_segments(&reading);
	if (has_helper)
		pthread_join(helper, NULL);
	return reading.is_out_of_memory || !merger_finish(merger) ? -ENOMEM : 0;
}

bool segment_has_lost_blocks(const struct store_segment *segment,
			     const struct segment_report *report)
{
	return !segment->is_open && (report->start_ms >= segment->start_ms + MS_PER_SECOND ||
				     report->end_ms <= segment->end_ms - MS_PER_SECOND);
}

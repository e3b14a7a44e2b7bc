#include "output/history/scan.h"

#include <errno.h>

#include "base/clock.h"
#include "base/scoped.h"
#include "output/history/store_copies.h"

struct finding {
	bool is_needed;
	int rc;
	struct segment_report report;
	unsigned senseless_blocks; /* They were intact, but could not be decoded. */
};

/* Threads take turns at one walk, so that they share even a single segment. */
struct reading {
	const struct store *store;
	struct merger *merger;
	struct holes holes;
	struct copy_finder copies;

	pthread_mutex_t lock; /* Guards the rest. */
	VECTOR(struct finding) findings; /* For each segment. */
	size_t index; /* Of the segment that is being walked, or is the next to be. */
	struct segment_walk walk; /* Its descriptor is -1 between segments. */
	bool is_out_of_memory;
};

static void end_walk(struct reading *reading)
{
	fd_release(&reading->walk.fd);
	segment_walk_release(&reading->walk);
}

static void reading_release(struct reading *reading)
{
	end_walk(reading);
	copy_finder_release(&reading->copies);
	vector_deinit(&reading->findings);
}

/* Returns whether the segment has anything to walk. */
static bool begin_walk(struct reading *reading)
{
	const struct store_segment *segment = &reading->store->segments.items[reading->index];
	struct finding *finding = &reading->findings.items[reading->index];
	/* A rollup fills a hole only from the segments whose names say that they overlap it. */
	struct holes holes = holes_between(reading->holes, segment->start_ms, segment->end_ms);

	reading->walk = (struct segment_walk){ .fd = -1 };
	finding->is_needed =
		segment->is_open || holes_leave_any(holes, &reading->merger->selection,
						    segment->start_ms, segment->end_ms);
	if (!finding->is_needed)
		return false;

	int fd = copy_finder_original(&reading->copies, reading->index) ?
			 -EEXIST :
			 store_open_segment(reading->store, segment);
	finding->rc = fd < 0 ? fd : segment_walk_init(&reading->walk, fd, holes);
	return finding->rc == 0;
}

/* Needs the lock. Returns the finding for the block's segment, or NULL if there are no more. */
static struct finding *next_block(struct reading *reading, struct block_reader *out)
{
	for (; reading->index < reading->findings.count && !reading->is_out_of_memory;
	     reading->index++) {
		struct finding *finding = &reading->findings.items[reading->index];
		int rc = 0;

		if (reading->walk.fd >= 0 || begin_walk(reading))
			rc = segment_walk_next(&reading->walk, &reading->merger->selection, out);
		if (rc > 0)
			return finding;
		reading->is_out_of_memory = rc < 0;
		finding->report = reading->walk.report;
		end_walk(reading);
	}
	return NULL;
}

static void *read_blocks(void *context)
{
	struct reading *reading = context;
	SCOPED(block_reader) struct block_reader reader;

	block_reader_init(&reader);
	pthread_mutex_lock(&reading->lock);
	for (struct finding *finding; (finding = next_block(reading, &reader));) {
		pthread_mutex_unlock(&reading->lock);

		int rc = block_reader_merge(&reader, reading->merger);
		pthread_mutex_lock(&reading->lock);
		finding->senseless_blocks += rc == -EBADMSG;
		reading->is_out_of_memory |= rc == -ENOMEM;
	}
	pthread_mutex_unlock(&reading->lock);
	return NULL;
}

void scan_run_threads(enum store_order order, void *(*work)(void *context), void *context)
{
	pthread_t helper;
	/* About half of the work needs the merger's locks, so a third thread would only wait. */
	bool has_helper =
		order == STORE_ANY_ORDER && pthread_create(&helper, NULL, work, context) == 0;

	work(context);
	if (has_helper)
		pthread_join(helper, NULL);
}

int store_scan(const struct store *store, struct merger *merger, struct scan scan)
{
	SCOPED(reading)
	struct reading reading = { store, merger, scan.holes, .lock = PTHREAD_MUTEX_INITIALIZER,
				   .walk.fd = -1 };

	if (!store->segments.count)
		return 0;
	if (!copy_finder_init(&reading.copies, store) ||
	    !vector_zero(&reading.findings, store->segments.count))
		return -ENOMEM;
	scan_run_threads(scan.order, read_blocks, &reading);
	if (reading.is_out_of_memory)
		return -ENOMEM;

	for (size_t i = 0; i < reading.findings.count; i++) {
		struct finding *finding = &reading.findings.items[i];

		finding->report.damaged_blocks += finding->senseless_blocks;
		/* One that retention has just removed is a gap like any other. */
		if (finding->is_needed && finding->rc != -ENOENT)
			scan.handle(scan.context, &store->segments.items[i], finding->rc,
				    &finding->report);
	}
	return 0;
}

bool segment_has_lost_blocks(const struct store_segment *segment,
			     const struct segment_report *report)
{
	return !segment->is_open && (report->start_ms >= segment->start_ms + MS_PER_SECOND ||
				     report->end_ms <= segment->end_ms - MS_PER_SECOND);
}

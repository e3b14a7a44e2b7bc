#include "output/history/planner.h"

#include <errno.h>

#include "base/scoped.h"
#include "output/history/rollup/reader.h"

struct planner {
	const struct store *store;
	struct merger *merger;

	pthread_mutex_t lock; /* Guards the rest. */
	int rc;
	bool *is_ruled_out; /* For each rollup. */
	VECTOR(struct hole) holes;
};

static void planner_release(struct planner *planner)
{
	free(planner->is_ruled_out);
	vector_deinit(&planner->holes);
}

/* Whether each step of the hole lies within one tick. It still does when ticks have doubled. */
static bool fits_ticks(struct hole hole, int64_t step_ms, struct time_grid ticks)
{
	return tick_of(ticks.origin_ms, ticks.step_ms, hole.start_ms) ==
		       tick_of(ticks.origin_ms, ticks.step_ms, hole.end_ms - 1) ||
	       (ticks.step_ms % step_ms == 0 && ticks.origin_ms % step_ms == 0);
}

/* The whole steps that the rollup has from `since_ms` to the end of the range; or nothing. */
static struct hole usable_part(const struct store_rollup *rollup, const struct selection *selection,
			       int64_t since_ms, struct time_grid ticks)
{
	struct hole hole = { rollup->start_ms, rollup->end_ms };
	int64_t step_ms = rollup->step_ms;

	if ((selection->stacks && !rollup->has_stacks) || since_ms >= hole.end_ms ||
	    selection->until_ms <= hole.start_ms)
		return (struct hole){ 0 };
	if (since_ms > hole.start_ms)
		hole.start_ms = (since_ms + step_ms - 1) / step_ms * step_ms;
	if (selection->until_ms < hole.end_ms)
		hole.end_ms = selection->until_ms / step_ms * step_ms;
	return hole.start_ms < hole.end_ms && fits_ticks(hole, step_ms, ticks) ? hole :
										 (struct hole){ 0 };
}

struct choice {
	const struct store_rollup *rollup;
	struct hole hole;
};

/* The earliest leaves the least to the segments. Of those, totals are smaller than stacks. */
static bool is_better(struct choice choice, struct choice best)
{
	if (!best.rollup || choice.hole.start_ms != best.hole.start_ms)
		return !best.rollup || choice.hole.start_ms < best.hole.start_ms;
	if (choice.rollup->has_stacks != best.rollup->has_stacks)
		return !choice.rollup->has_stacks;
	return choice.hole.end_ms > best.hole.end_ms;
}

/* It chooses one at a time, since ticks may grow longer with each, and then longer rollups fit. */
static struct choice choose_next(const struct planner *planner)
{
	const struct store *store = planner->store;
	int64_t since_ms = planner->holes.count ?
				   planner->holes.items[planner->holes.count - 1].end_ms :
				   planner->merger->selection.since_ms;
	struct time_grid ticks = { planner->merger->profile->origin_ms,
				   merger_tick_ms(planner->merger) };
	struct choice best = { 0 };

	for (size_t i = 0; i < store->rollups.count; i++) {
		const struct store_rollup *rollup = &store->rollups.items[i];
		struct choice choice = { rollup, usable_part(rollup, &planner->merger->selection,
							     since_ms, ticks) };

		if (!planner->is_ruled_out[i] && choice.hole.end_ms && is_better(choice, best))
			best = choice;
	}
	return best;
}

/* An open segment may hold all that a closed one does, and a scan then leaves that one out. */
static void rule_out_open_times(struct planner *planner)
{
	const struct store *store = planner->store;

	for (size_t i = 0; i < store->segments.count; i++) {
		if (!store->segments.items[i].is_open)
			continue;

		struct store_extent open = store_segment_extent(store, &store->segments.items[i]);
		for (size_t k = 0; k < store->rollups.count; k++)
			planner->is_ruled_out[k] |=
				open.end_ms > store->rollups.items[k].start_ms &&
				open.start_ms < store->rollups.items[k].end_ms;
	}
}

static void *merge_rollups(void *context)
{
	struct planner *planner = context;
	const struct store *store = planner->store;
	SCOPED(rollup_reader) struct rollup_reader reader;

	rollup_reader_init(&reader);
	pthread_mutex_lock(&planner->lock);
	for (struct choice next; planner->rc == 0 && (next = choose_next(planner)).rollup;) {
		if (!rollup_reader_load(&reader, store, next.rollup)) {
			planner->is_ruled_out[next.rollup - store->rollups.items] = true;
		} else if (!vector_push(&planner->holes, next.hole)) {
			planner->rc = -ENOMEM;
		} else {
			pthread_mutex_unlock(&planner->lock);

			int rc = rollup_reader_merge(&reader, next.rollup, next.hole,
						     planner->merger);
			pthread_mutex_lock(&planner->lock);
			planner->rc = planner->rc ?: rc;
		}
	}
	pthread_mutex_unlock(&planner->lock);
	return NULL;
}

int planner_read(const struct store *store, struct merger *merger, struct scan scan)
{
	SCOPED(planner)
	struct planner planner = { store, merger, .lock = PTHREAD_MUTEX_INITIALIZER };
	uint32_t tick_ms = merger->profile->tick_ms;

	planner.is_ruled_out = calloc(store->rollups.count + 1, sizeof(*planner.is_ruled_out));
	if (!planner.is_ruled_out)
		return -ENOMEM;
	rule_out_open_times(&planner);
	scan_run_threads(scan.order, merge_rollups, &planner);

	int rc = planner.rc;
	/* Nonsense under a right checksum shows only once some of it has been merged. */
	if (rc == -EBADMSG && !merger->selection.sink) {
		merger_clear(merger);
		merger->profile->tick_ms = tick_ms;
		return store_scan(store, merger, scan);
	}
	scan.holes = (struct holes){ planner.holes.items, planner.holes.count };
	return rc < 0 ? rc : store_scan(store, merger, scan);
}

#include "output/history/rollup/schedule.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/scoped.h"

#define MINUTE_MS (INT64_C(60) * MS_PER_SECOND)
#define DAY_MS (24 * HOUR_MS)

/* A rollup of a level begins at a multiple of its length, so hours and days are those of UTC. */
static const struct level {
	int64_t length_ms;
	int64_t step_ms;
	bool has_stacks;
	bool may_be_partial; /* At either end of the history, it has the steps that there are. */
	uint32_t min_shrinkage;
} levels[ROLLUP_LEVEL_COUNT] = {
	{ HOUR_MS, MINUTE_MS, .may_be_partial = true, .min_shrinkage = 4 },
	/* Every time zone's hours begin at a quarter of UTC's. */
	{ DAY_MS, 15 * MINUTE_MS, .min_shrinkage = 16 },
	{ HOUR_MS, HOUR_MS, .has_stacks = true, .min_shrinkage = 2 },
	{ 6 * HOUR_MS, 6 * HOUR_MS, .has_stacks = true, .min_shrinkage = 4 },
	{ DAY_MS, DAY_MS, .has_stacks = true, .min_shrinkage = 8 },
};

static bool want(struct rollup_schedule *schedule, const struct level *level, int64_t start_ms,
		 struct hole history)
{
	struct store_rollup rollup = { start_ms, start_ms + level->length_ms, level->step_ms,
				       .has_stacks = level->has_stacks };

	if (level->may_be_partial && rollup.start_ms < history.start_ms)
		rollup.start_ms =
			(history.start_ms + level->step_ms - 1) / level->step_ms * level->step_ms;
	if (level->may_be_partial && rollup.end_ms > history.end_ms)
		rollup.end_ms = history.end_ms / level->step_ms * level->step_ms;
	return rollup.start_ms >= rollup.end_ms || rollup.start_ms < history.start_ms ||
	       rollup.end_ms > history.end_ms ||
	       vector_push(&schedule->wanted,
			   (struct wanted_rollup){ rollup, level - levels, level->min_shrinkage });
}

/* The newest come first, as they are asked for most. */
static bool want_level(struct rollup_schedule *schedule, const struct store *store,
		       const struct level *level, struct hole history)
{
	SCOPED(intern) struct intern_table starts = { .key_size = sizeof(int64_t) };
	bool ok = true;

	for (size_t i = store->segments.count; ok && i-- > 0;) {
		const struct store_segment *segment = &store->segments.items[i];
		int64_t start_ms = (segment->end_ms - 1) / level->length_ms * level->length_ms;

		/* A name can claim any length, but the daemon's segments last minutes. */
		if (segment->is_open || segment->end_ms - segment->start_ms > DAY_MS)
			continue;
		for (; ok && start_ms + level->length_ms > segment->start_ms;
		     start_ms -= level->length_ms)
			ok = intern_find(&starts, &start_ms) ||
			     (intern_add(&starts, &start_ms) &&
			      want(schedule, level, start_ms, history));
	}
	return ok;
}

bool rollup_schedule_fill(struct rollup_schedule *schedule, const struct store *store,
			  int64_t horizon_ms)
{
	/* Retention takes the oldest segment next, so a rollup that reaches it would not last. */
	struct hole history = { store_first_closed_ms(store), horizon_ms };
	bool ok = true;

	schedule->wanted.count = 0;
	for (size_t i = 0; ok && i < ARRAY_LEN(levels); i++)
		ok = want_level(schedule, store, &levels[i], history);
	return ok;
}

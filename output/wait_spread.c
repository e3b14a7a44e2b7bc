#include "output/wait_spread.h"

#include "base/clock.h"

uint64_t stretch_take_until(struct stretch *stretch, int64_t time_us)
{
	uint64_t weight = stretch->weight;

	if (time_us <= stretch->start_us)
		return 0;
	if (time_us < stretch->end_us)
		weight = (unsigned __int128)weight * (time_us - stretch->start_us) /
			 (stretch->end_us - stretch->start_us);
	stretch->start_us = time_us < stretch->end_us ? time_us : stretch->end_us;
	stretch->weight -= weight;
	return weight;
}

uint64_t stretch_take_step(struct stretch *stretch, struct time_grid grid)
{
	int64_t origin_us = grid.origin_ms * US_PER_MS, step_us = (int64_t)grid.step_ms * US_PER_MS;

	if (!step_us)
		return stretch_take_until(stretch, stretch->end_us);

	/* All before the origin belongs to the first step. */
	int64_t steps =
		stretch->start_us > origin_us ? (stretch->start_us - origin_us) / step_us : 0;
	return stretch_take_until(stretch, origin_us + (steps + 1) * step_us);
}

struct spreader {
	struct profile *block;
	int64_t since_us;
	int64_t until_us;
	struct time_grid grid;
};

/* `waits` are of one length, and end at `end_us`. Their count goes with their last part. */
static bool add_parts(const struct spreader *spreader, struct profile_key key,
		      struct profile_value waits, int64_t end_us)
{
	struct profile *block = spreader->block;
	uint64_t length_ns = waits.of[COLUMN_WEIGHT] / waits.of[COLUMN_COUNT];
	struct stretch rest = { end_us - (int64_t)(length_ns / NS_PER_US) - 1, end_us,
				waits.of[COLUMN_WEIGHT] };

	stretch_take_until(&rest, spreader->since_us);

	struct stretch within = { .start_us = rest.start_us };
	within.weight = stretch_take_until(&rest, spreader->until_us);
	within.end_us = rest.start_us;
	while (within.start_us < within.end_us) {
		struct profile_value part = { 0 };

		key.tick = profile_tick_of(block, within.start_us / US_PER_MS);
		part.of[COLUMN_WEIGHT] = stretch_take_step(&within, spreader->grid);
		if (within.start_us == within.end_us) {
			part.of[COLUMN_COUNT] = waits.of[COLUMN_COUNT];
			part.of[COLUMN_LONGEST_WAIT] = waits.of[COLUMN_LONGEST_WAIT];
		}
		if (!vector_push(&block->values, part) || !intern_append(&block->keys, &key))
			return false;
	}
	return true;
}

static int64_t saturated_us(int64_t time_ms)
{
	int64_t time_us;

	return __builtin_mul_overflow(time_ms, US_PER_MS, &time_us) ?
		       (time_ms < 0 ? INT64_MIN : INT64_MAX) :
		       time_us;
}

/* The middle of its tick is the best guess at a wait's end. */
static uint64_t half_tick_ns_of(uint32_t tick_ms)
{
	return tick_ms * NS_PER_MS / 2;
}

static bool has_long_wait(struct profile_value value, uint32_t tick_ms)
{
	uint64_t longest_ns = value.of[COLUMN_LONGEST_WAIT];

	return tick_ms && longest_ns > half_tick_ns_of(tick_ms) &&
	       longest_ns <= value.of[COLUMN_WEIGHT];
}

bool waits_reach_before(struct profile_value value, uint32_t tick_ms, int64_t earlier_ms)
{
	uint64_t longest_ns = value.of[COLUMN_LONGEST_WAIT], others = value.of[COLUMN_COUNT] - 1;
	uint64_t others_ns = value.of[COLUMN_WEIGHT] - longest_ns;

	if (!has_long_wait(value, tick_ms))
		return false;
	/* A row whose sum does not fit its longest wait could reach anywhere. */
	if (others ? others_ns / others > longest_ns : others_ns > 0)
		return true;
	return longest_ns / NS_PER_US >=
	       (earlier_ms * NS_PER_MS + half_tick_ns_of(tick_ms)) / NS_PER_US;
}

bool profile_spread_waits(struct profile *block, int64_t since_ms, int64_t until_ms,
			  struct time_grid grid)
{
	struct spreader spreader = { block, saturated_us(since_ms), saturated_us(until_ms), grid };
	uint64_t half_tick_ns = half_tick_ns_of(block->tick_ms);

	for (uint32_t id = 1, count = block->keys.count; id <= count; id++) {
		struct profile_key key = *profile_key(block, id);
		struct profile_value others = block->values.items[id - 1];
		uint64_t longest_ns = others.of[COLUMN_LONGEST_WAIT];
		int64_t end_us;

		if (!has_long_wait(others, block->tick_ms) ||
		    __builtin_add_overflow(saturated_us(profile_time_of(block, key.tick)),
					   half_tick_ns / NS_PER_US, &end_us))
			continue;

		struct profile_value longest = { { 1, longest_ns, longest_ns } };
		if (others.of[COLUMN_COUNT] == 1)
			longest.of[COLUMN_WEIGHT] = others.of[COLUMN_WEIGHT];
		others.of[COLUMN_COUNT]--;
		others.of[COLUMN_WEIGHT] -= longest.of[COLUMN_WEIGHT];
		others.of[COLUMN_LONGEST_WAIT] =
			others.of[COLUMN_COUNT] ?
				others.of[COLUMN_WEIGHT] / others.of[COLUMN_COUNT] :
				0;
		block->values.items[id - 1] = (struct profile_value){ 0 };
		if (!add_parts(&spreader, key, longest, end_us) ||
		    (others.of[COLUMN_COUNT] && !add_parts(&spreader, key, others, end_us)))
			return false;
	}
	return true;
}

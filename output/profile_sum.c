#include "output/profile_sum.h"

#include <errno.h>

#include "base/array.h"
#include "output/merge.h"

enum {
	MAX_TICKS = 20000, /* Parts that lie days apart get a coarser timeline. */
	RATE_TOLERANCE_PERCENT = 1,
};

bool profiles_add_up(const struct profile *a, const struct profile *b)
{
	const struct column_type *a_columns = a->measure.columns, *b_columns = b->measure.columns;

	return profile_measures_agree(a, b) && a->measure.shown == b->measure.shown &&
	       profile_is_heap(a) == profile_is_heap(b) &&
	       strcmp(a_columns[COLUMN_COUNT].name, b_columns[COLUMN_COUNT].name) == 0 &&
	       strcmp(a_columns[COLUMN_WEIGHT].unit, b_columns[COLUMN_WEIGHT].unit) == 0;
}

/* Only times that all have a date can share a timeline. */
static void choose_ticks(struct profile *sum, const struct profile *parts, size_t count)
{
	int64_t start_ms = INT64_MAX, end_ms = 0;
	uint64_t tick_ms = 0;

	for (const struct profile *part = parts; part < parts + count; part++) {
		if (!part->tick_ms || !part->origin_ms)
			return;
		tick_ms = part->tick_ms > tick_ms ? part->tick_ms : tick_ms;
		start_ms = part->origin_ms < start_ms ? part->origin_ms : start_ms;
		for (size_t i = 0; i < part->spans.count; i++)
			if (part->spans.items[i].end_ms > end_ms)
				end_ms = part->spans.items[i].end_ms;
	}
	while (end_ms > start_ms && (end_ms - start_ms) / tick_ms > MAX_TICKS)
		tick_ms *= 2;
	sum->origin_ms = start_ms;
	sum->tick_ms = tick_ms <= UINT32_MAX ? tick_ms : 0;
}

struct periods {
	uint64_t shortest;
	uint64_t longest;
};

static struct periods periods_of(const struct profile *parts, size_t count)
{
	struct periods periods = { .shortest = UINT64_MAX };

	for (const struct profile *part = parts; part < parts + count; part++) {
		struct profile_value total = profile_total(part);

		if (!total.of[COLUMN_COUNT])
			continue;

		uint64_t period = total.of[COLUMN_WEIGHT] / total.of[COLUMN_COUNT];
		periods.shortest = period < periods.shortest ? period : periods.shortest;
		periods.longest = period > periods.longest ? period : periods.longest;
	}
	return periods;
}

static bool rates_differ(struct periods periods)
{
	return periods.shortest && periods.shortest < periods.longest &&
	       periods.longest - periods.shortest > periods.shortest / 100 * RATE_TOLERANCE_PERCENT;
}

/* Each row hands its remainder to the next. Rounded by itself, every 1.4 would become 1. */
static void count_at_one_rate(struct profile *sum, uint64_t period)
{
	uint64_t remainder = period / 2;

	for (size_t i = 0; i < sum->values.count; i++) {
		uint64_t *values = sum->values.items[i].of;

		remainder += values[COLUMN_WEIGHT];
		values[COLUMN_COUNT] = remainder / period;
		remainder %= period;
	}
}

static bool fits(const struct profile *parts, size_t count)
{
	struct profile_value total = { 0 };

	for (size_t i = 0; i < count; i++) {
		profile_value_add(&total, profile_total(&parts[i]));
		if (total.of[COLUMN_COUNT] >= PROFILE_MAX_TOTAL ||
		    total.of[COLUMN_WEIGHT] > INT64_MAX || total.of[COLUMN_ALLOCATED] > INT64_MAX)
			return false;
	}
	return true;
}

int profile_sum(struct profile *sum, const struct profile *parts, size_t count, bool *is_scaled)
{
	struct merger merger;
	bool ok = true, all_tell_time = true;

	if (!fits(parts, count))
		return -EFBIG;
	sum->measure = parts->measure;
	sum->is_whole_run = true;
	choose_ticks(sum, parts, count);
	merger_init(&merger, sum, SELECT_ALL);
	for (const struct profile *part = parts; ok && part < parts + count; part++) {
		ok = merger_add(&merger, part, NULL, 0);
		all_tell_time &= profile_duration_ms(part) > 0;
		sum->is_whole_run &= part->is_whole_run;
		sum->merged_runs += profile_runs(part);
		sum->period = part->period > sum->period ? part->period : sum->period;
	}
	merger_deinit(&merger);
	/* The time of only some of the samples would pass for that of all. */
	if (!all_tell_time)
		sum->spans.count = 0;
	vector_sort(&sum->spans, compare_keys);

	struct periods periods = periods_of(parts, count);
	*is_scaled = sum->measure.shown == COLUMN_COUNT && rates_differ(periods);
	if (*is_scaled) {
		count_at_one_rate(sum, periods.shortest);
		sum->period = periods.longest;
	}
	if (!fits(sum, 1))
		return -EFBIG;
	return ok ? 0 : -ENOMEM;
}

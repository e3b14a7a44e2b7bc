#include "output/pprof/timeline.h"

#include <errno.h>

#include "base/array.h"
#include "output/pprof/schema.h"

enum {
	MAX_TICKS = 1 << 22, /* The page keeps a cell for each. */
};

#define MAX_ORIGIN_MS (INT64_C(1) << 43) /* In the year 2248. */

void pprof_timeline_put(const struct profile *profile, struct byte_buffer *scratch,
			struct byte_buffer *out)
{
	put_varint(scratch, profile->tick_ms);
	put_varint(scratch, profile->origin_ms);
	for (size_t i = 0; i < profile->spans.count; i++) {
		const struct profile_span *span = &profile->spans.items[i];

		put_varint(scratch, span->start_ms);
		put_varint(scratch, span->end_ms - span->start_ms);
		put_varint(scratch, span->lost);
	}
	wire_put_nested(out, PPROF_TIMELINE, scratch);
}

void pprof_moment_put(struct byte_buffer *moments, uint32_t tick, uint64_t amount)
{
	put_varint(moments, tick);
	put_varint(moments, amount);
}

int pprof_timeline_read(struct cursor field, struct profile *profile)
{
	uint64_t tick_ms = cursor_uleb(&field), origin_ms = cursor_uleb(&field);
	bool is_sound = tick_ms && tick_ms <= UINT32_MAX && origin_ms < MAX_ORIGIN_MS;
	uint64_t reach_ms = is_sound ? tick_ms * MAX_TICKS : 0;

	while (is_sound && cursor_remaining(&field)) {
		uint64_t start_ms = cursor_uleb(&field), length_ms = cursor_uleb(&field);
		uint64_t lost = cursor_uleb(&field);

		is_sound = start_ms < MAX_ORIGIN_MS && length_ms < MAX_ORIGIN_MS &&
			   start_ms + reach_ms > origin_ms &&
			   start_ms + length_ms < origin_ms + reach_ms && lost < PROFILE_MAX_TOTAL;
		if (is_sound &&
		    !vector_push(&profile->spans,
				 (struct profile_span){ (int64_t)start_ms,
							(int64_t)(start_ms + length_ms), lost }))
			return -ENOMEM;
	}
	if (!is_sound || field.failed || !profile->spans.count) {
		profile->spans.count = 0;
		return 0;
	}
	profile->tick_ms = tick_ms;
	profile->origin_ms = (int64_t)origin_ms;
	return 1;
}

/* Returns the sum of the amounts, or 0 if the field makes no sense. */
static uint64_t sum_moments(struct cursor field)
{
	uint64_t sum = 0;

	while (cursor_remaining(&field))
		if (cursor_uleb(&field) >= MAX_TICKS ||
		    __builtin_add_overflow(sum, cursor_uleb(&field), &sum))
			return 0;
	return field.failed ? 0 : sum;
}

int pprof_moments_read(struct cursor field, struct profile *profile, struct profile_key key,
		       struct profile_value value)
{
	uint64_t left = sum_moments(field);

	if (!left)
		return 0;
	while (left) {
		struct profile_value part = value;

		key.tick = cursor_uleb(&field);

		uint64_t amount = cursor_uleb(&field);
		for (enum profile_column column = 0; column < PROFILE_COLUMNS; column++) {
			if (!column_is_summed(column))
				continue;
			part.of[column] = (unsigned __int128)value.of[column] * amount / left;
			value.of[column] -= part.of[column];
		}
		left -= amount;
		if (!profile_value_is_empty(part) && !profile_count(profile, key, part))
			return -ENOMEM;
	}
	return 1;
}

static const enum profile_column heap_columns[] = { COLUMN_COUNT, COLUMN_WEIGHT, COLUMN_ALLOCATED,
						    COLUMN_FREED };

void pprof_heap_moment_put(struct byte_buffer *moments, uint32_t tick, struct profile_value value)
{
	put_varint(moments, tick);
	for (size_t i = 0; i < ARRAY_LEN(heap_columns); i++)
		put_varint(moments, value.of[heap_columns[i]]);
}

static uint64_t take_heap_moment(struct cursor *field, struct profile_value *out)
{
	uint64_t tick = cursor_uleb(field);

	*out = (struct profile_value){ 0 };
	for (size_t i = 0; i < ARRAY_LEN(heap_columns); i++)
		out->of[heap_columns[i]] = cursor_uleb(field);
	return tick;
}

/* Whether the moments add up to the sample's values, which a tool may have changed. */
static bool heap_moments_fit(struct cursor field, struct profile_value left)
{
	struct profile_value part;

	left.of[COLUMN_FREED] = left.of[COLUMN_ALLOCATED];
	while (cursor_remaining(&field)) {
		if (take_heap_moment(&field, &part) >= MAX_TICKS)
			return false;
		for (enum profile_column column = 0; column < PROFILE_COLUMNS; column++)
			if (__builtin_sub_overflow(left.of[column], part.of[column],
						   &left.of[column]))
				return false;
	}
	return !field.failed && !left.of[COLUMN_COUNT] && !left.of[COLUMN_WEIGHT] &&
	       !left.of[COLUMN_ALLOCATED];
}

int pprof_heap_moments_read(struct cursor field, struct profile *profile, struct profile_key key,
			    struct profile_value value)
{
	if (!heap_moments_fit(field, value))
		return 0;
	while (cursor_remaining(&field)) {
		key.tick = take_heap_moment(&field, &value);
		if (!profile_count(profile, key, value))
			return -ENOMEM;
	}
	return 1;
}

#include "commands/query/coverage.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/values.h"

enum {
	MAX_LOGGED_GAPS = 5,
	ROUNDING_MS = 1, /* Two workers may round the same moment differently. */
};

static int compare_spans(const void *left, const void *right)
{
	const struct profile_span *a = left, *b = right;

	return compare_u64(a->start_ms, b->start_ms) ?: compare_u64(a->end_ms, b->end_ms);
}

uint64_t coverage_sort(struct profile *profile)
{
	size_t count = profile->spans.count;
	uint64_t lost = 0;

	vector_sort(&profile->spans, compare_spans);
	/* Which spans were joined so far depends on the order in which they were read. */
	profile->spans.count = 0;
	for (size_t i = 0; i < count; i++) {
		lost += profile->spans.items[i].lost;
		profile_add_span(profile, profile->spans.items[i]);
	}
	return lost;
}

int64_t coverage_ms(const struct profile *profile, int64_t start_ms, int64_t end_ms)
{
	int64_t covered_ms = 0;

	for (size_t i = 0; i < profile->spans.count; i++) {
		const struct profile_span *span = &profile->spans.items[i];
		int64_t from_ms = span->start_ms > start_ms ? span->start_ms : start_ms;
		int64_t to_ms = span->end_ms < end_ms ? span->end_ms : end_ms;

		if (from_ms < to_ms)
			covered_ms += to_ms - from_ms;
	}
	return covered_ms;
}

void coverage_log_gaps(const struct profile *profile, struct time_range range)
{
	int64_t covered_to_ms = range.since * MS_PER_SECOND;
	char when[WHEN_TEXT_SIZE], length[VALUE_TEXT_SIZE];
	uint64_t count = 0, unlisted_seconds = 0;

	for (size_t i = 0; i <= profile->spans.count; i++) {
		struct profile_span span = { .start_ms = range.until * MS_PER_SECOND };

		if (i < profile->spans.count && profile->spans.items[i].start_ms < span.start_ms)
			span = profile->spans.items[i];

		struct time_range gap = { covered_to_ms / MS_PER_SECOND,
					  span.start_ms / MS_PER_SECOND };
		if (span.start_ms - covered_to_ms >= MS_PER_SECOND && count++ < MAX_LOGGED_GAPS)
			log_line("gap: nothing is stored for %s (%s)", time_range_format(gap, when),
				 format_duration(gap.until - gap.since, length));
		else if (span.start_ms - covered_to_ms >= MS_PER_SECOND)
			unlisted_seconds += gap.until - gap.since;
		if (!span.end_ms)
			break;
		if (span.end_ms > covered_to_ms)
			covered_to_ms = span.end_ms;
	}
	if (count > MAX_LOGGED_GAPS)
		log_line("gap: and %lu more, of %s in all", count - MAX_LOGGED_GAPS,
			 format_duration(unlisted_seconds, length));
}

void coverage_log_seams(const struct profile *profile)
{
	int64_t covered_to_ms = profile->spans.count ? profile->spans.items[0].start_ms : 0;
	uint64_t pauses = 0, paused_ms = 0, doubled_ms = 0;
	char length[VALUE_TEXT_SIZE];

	for (size_t i = 0; i < profile->spans.count; i++) {
		struct profile_span span = profile->spans.items[i];
		int64_t pause_ms = span.start_ms - covered_to_ms;

		if (pause_ms > ROUNDING_MS && pause_ms < MS_PER_SECOND) {
			pauses++;
			paused_ms += pause_ms;
		}
		if (pause_ms < -ROUNDING_MS)
			doubled_ms += (span.end_ms < covered_to_ms ? span.end_ms : covered_to_ms) -
				      span.start_ms;
		if (span.end_ms > covered_to_ms)
			covered_to_ms = span.end_ms;
	}
	if (pauses)
		log_line("gap: sampling paused briefly %" PRIu64 " time%s, for %" PRIu64
			 " ms in all",
			 pauses, plural(pauses), paused_ms);
	if (doubled_ms >= MS_PER_SECOND)
		log_line(
			"warning: %s of that time is stored twice, and both count; the clock was set back, or files of the store were mixed or joined",
			format_duration(doubled_ms / MS_PER_SECOND, length));
}

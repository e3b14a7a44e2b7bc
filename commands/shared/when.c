#include "commands/shared/when.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/log.h"
#include "base/values.h"

enum {
	DEFAULT_LENGTH_SECONDS = 15 * 60,
	MAX_TEXT = 64,
};

#define LAST_SECOND INT64_C(4294967295)

/* What decides the meaning of a time that leaves something out. */
struct context {
	time_t now;
	/* A time of day with no date is looked for in one direction from the anchor. */
	time_t anchor;
	int direction; /* -1 for the latest up to it, 1 for the first after it. */
	bool has_foreign_zone; /* Is set if a zone's name was all that was wrong. */
};

static int read_field(struct cursor *cur, uint64_t limit)
{
	uint64_t value = cursor_digits(cur, 10);

	cur->failed |= value > limit;
	return cur->failed ? 0 : (int)value;
}

static void read_clock(struct cursor *cur, struct tm *time)
{
	time->tm_hour = read_field(cur, 23);

	bool has_minutes = cursor_accept(cur, ":");
	time->tm_min = has_minutes ? read_field(cur, 59) : 0;
	time->tm_sec = cursor_accept(cur, ":") ? read_field(cur, 60) : 0;
	if (cursor_accept(cur, ".") || cursor_accept(cur, ","))
		cursor_digits(cur, 10);
	cursor_skip_blanks(cur);

	bool is_pm = cursor_accept(cur, "pm");
	if (is_pm || cursor_accept(cur, "am")) {
		cur->failed |= time->tm_hour < 1 || time->tm_hour > 12;
		time->tm_hour = time->tm_hour % 12 + (is_pm ? 12 : 0);
		cursor_skip_blanks(cur);
	} else if (!has_minutes) {
		cur->failed = true;
	}
}

/* Returns whether there is one. */
static bool read_zone(struct cursor *cur, int *offset_seconds)
{
	*offset_seconds = 0;
	if (cursor_accept(cur, "z"))
		return true;

	/* A flame graph's timeline has zones such as GMT+5:30. */
	bool is_from_utc = cursor_accept(cur, "utc") || cursor_accept(cur, "gmt");
	int sign = cursor_accept(cur, "+") ? 1 : -(int)cursor_accept(cur, "-");
	if (!sign)
		return is_from_utc;

	size_t start = cur->offset;
	int hours = read_field(cur, 2359), minutes = 0;
	if (cur->offset - start == strlen("hhmm")) {
		minutes = hours % 100;
		hours /= 100;
	} else if (cursor_accept(cur, ":")) {
		minutes = read_field(cur, 59);
	}
	cur->failed |= hours > 23 || minutes > 59;
	*offset_seconds = sign * (hours * 60 + minutes) * 60;
	return true;
}

static void read_date(struct cursor *cur, struct tm *time)
{
	time->tm_year = read_field(cur, 9999) - 1900;
	cursor_expect(cur, "-");
	time->tm_mon = read_field(cur, 12) - 1;
	cursor_expect(cur, "-");
	time->tm_mday = read_field(cur, 31);

	struct tm normal = { .tm_year = time->tm_year,
			     .tm_mon = time->tm_mon,
			     .tm_mday = time->tm_mday };
	timegm(&normal);
	cur->failed |= normal.tm_mon != time->tm_mon || time->tm_year < 70;
	cursor_accept(cur, "t");
}

static long offset_at(time_t time)
{
	struct tm local;

	return localtime_r(&time, &local) ? local.tm_gmtoff : 0;
}

/* When the clocks go back, an hour comes twice. Otherwise these two are the same. */
struct occurrences {
	time_t first;
	time_t last;
};

/* `reading` is what a local clock shows, counted in seconds as if that were UTC. */
static struct occurrences occurrences_of(time_t reading)
{
	time_t by_old = reading - offset_at(reading - DAY_SECONDS);
	time_t by_new = reading - offset_at(reading + DAY_SECONDS);
	bool old_fits = by_old + offset_at(by_old) == reading;
	bool new_fits = by_new + offset_at(by_new) == reading;

	/* A time that was skipped is taken as by a clock that had not been put forward. */
	return (struct occurrences){ old_fits || !new_fits ? by_old : by_new,
				     new_fits ? by_new : by_old };
}

static struct occurrences occurrences_like(time_t time)
{
	return occurrences_of(time + offset_at(time));
}

/*
 * Both ends of a range take the later of two. The exceptions are a time that has come only once so
 * far, and the end of a range that begins in the first pass through the repeated hour.
 */
static time_t choose_occurrence(struct occurrences times, const struct context *context)
{
	bool is_end = context->direction > 0;

	if (is_end && times.first <= context->anchor)
		return times.last;
	if (is_end && occurrences_like(context->anchor).last > context->anchor)
		return times.first;
	return times.last > context->now ? times.first : times.last;
}

/* Abbreviations such as IST mean several zones, so only the local zone's are known. */
static bool find_local_zone(const char *name, time_t reading, int *offset_seconds)
{
	struct occurrences near = occurrences_of(reading);
	const time_t trials[] = { near.last, near.first, reading - 120L * DAY_SECONDS,
				  reading + 120L * DAY_SECONDS };
	struct tm local;

	for (size_t i = 0; i < ARRAY_LEN(trials); i++) {
		if (localtime_r(&trials[i], &local) && strcasecmp(local.tm_zone, name) == 0) {
			*offset_seconds = (int)local.tm_gmtoff;
			return true;
		}
	}
	return false;
}

struct civil_time {
	time_t reading;
	bool has_zone;
	int zone_seconds;
};

static struct occurrences occurrences_on_day(const struct civil_time *civil, int days_later)
{
	time_t reading = civil->reading + (time_t)days_later * DAY_SECONDS;

	return civil->has_zone ? (struct occurrences){ reading - civil->zone_seconds,
						       reading - civil->zone_seconds } :
				 occurrences_of(reading);
}

static struct occurrences nearest_occurrences(const struct civil_time *civil,
					      const struct context *context)
{
	for (int days = -2 * context->direction;; days += context->direction) {
		struct occurrences times = occurrences_on_day(civil, days);

		if ((choose_occurrence(times, context) > context->anchor) ==
		    (context->direction > 0))
			return times;
	}
}

/* Returns the last word if it may be a name such as "cest", and otherwise the end of the text. */
static const char *find_zone_name(const char *text)
{
	const char *space = strrchr(text, ' ');

	return space && fnmatch(" [a-z][a-z]+([a-z])", space, FNM_EXTMATCH) == 0 &&
			       fnmatch("*@(utc|gmt|ago)", space, FNM_EXTMATCH) != 0 ?
		       space + 1 :
		       text + strlen(text);
}

static void warn_of_ambiguity(struct occurrences times, time_t chosen)
{
	char taken[WHEN_TEXT_SIZE], other[WHEN_TEXT_SIZE];
	struct tm local;

	strftime(taken, sizeof(taken), "%F %T", localtime_r(&chosen, &local));
	strftime(other, sizeof(other), "%z",
		 localtime_r(chosen == times.first ? &times.last : &times.first, &local));
	log_line("warning: %s comes twice, and the %s is taken; for the other, put %s after it",
		 taken, chosen == times.first ? "first" : "second", other);
}

static time_t parse_civil(const char *text, struct context *context)
{
	/* As systemd writes it. */
	if (fnmatch("@(mon|tue|wed|thu|fri|sat|sun) [0-9]*-*", text, FNM_EXTMATCH) == 0)
		text += strlen("mon ");

	const char *zone_name = find_zone_name(text);
	struct cursor cur = cursor_over(text, zone_name - text);
	struct civil_time civil = { 0 };
	struct tm fields;
	bool is_yesterday = cursor_accept(&cur, "yesterday");
	bool is_named_day = is_yesterday || cursor_accept(&cur, "today");
	bool is_dated = text[strspn(text, "0123456789")] == '-';

	localtime_r(is_named_day ? &context->now : &context->anchor, &fields);
	fields.tm_hour = fields.tm_min = fields.tm_sec = 0;
	if (is_dated)
		read_date(&cur, &fields);
	cursor_skip_blanks(&cur);
	if (cursor_remaining(&cur) || !(is_dated || is_named_day))
		read_clock(&cur, &fields);
	civil.reading = timegm(&fields);
	civil.has_zone = zone_name[0] || read_zone(&cur, &civil.zone_seconds);
	if (cur.failed || cursor_remaining(&cur))
		return -1;
	if (zone_name[0] && !find_local_zone(zone_name, civil.reading, &civil.zone_seconds)) {
		context->has_foreign_zone = true;
		return -1;
	}

	struct occurrences times = is_dated || is_named_day ?
					   occurrences_on_day(&civil, -(int)is_yesterday) :
					   nearest_occurrences(&civil, context);
	time_t time = choose_occurrence(times, context);
	if (times.first != times.last)
		warn_of_ambiguity(times, time);
	return time;
}

/* Returns -1 if the text is no time. */
static time_t parse_when(const char *given, struct context *context)
{
	char text[MAX_TEXT];
	uint64_t age_ns;

	given += strspn(given, " \t");
	size_t length = strlen(given);
	while (length > 0 && isspace((unsigned char)given[length - 1]))
		length--;
	if (length == 0 || length >= sizeof(text))
		return -1;
	for (size_t i = 0; i < length; i++)
		text[i] = (char)tolower((unsigned char)given[i]);
	text[length] = '\0';

	struct cursor cur = cursor_over(text, length);
	if (strcmp(text, "now") == 0)
		return context->now;
	if (cursor_accept(&cur, "@")) {
		uint64_t seconds = cursor_digits(&cur, 10);

		if (cursor_accept(&cur, "."))
			cursor_digits(&cur, 10);
		return cur.failed || cursor_remaining(&cur) || seconds > LAST_SECOND ?
			       -1 :
			       (time_t)seconds;
	}

	time_t civil = parse_civil(text, context);
	if (civil >= 0)
		return civil <= LAST_SECOND ? civil : -1;
	if (length > strlen(" ago") && strcmp(text + length - strlen(" ago"), " ago") == 0)
		length -= strlen(" ago");
	memcpy(text, given, length);
	text[length] = '\0';
	/* A bare number might be seconds, minutes or an hour of the day. */
	return isalpha((unsigned char)text[length - 1]) &&
			       parse_duration(text + (text[0] == '-'), &age_ns) ?
		       context->now - (time_t)(age_ns / NS_PER_SECOND) :
		       -1;
}

static int not_a_time(const char *option, const char *text, const struct context *context,
		      struct error *err)
{
	if (context->has_foreign_zone)
		return error_set(
			err, -EINVAL,
			"%s '%s' ends in a name that is not this host's time zone; give an offset such as +02:00, or set TZ",
			option, text);
	return error_set(
		err, -EINVAL,
		"%s takes a time such as 15m, '15 min ago', 14:05, '2026-12-25 14:05', 'yesterday 23:50', 2026-12-25T14:05:00Z, @SECONDS or now, not '%s'",
		option, text);
}

int time_range_parse(const char *since, const char *until, time_t now, struct time_range *out,
		     struct error *err)
{
	struct time_range range = { .until = now + 1 }; /* With the second that has begun. */
	struct context context = { now, now, .direction = -1 };
	char text[WHEN_TEXT_SIZE];

	tzset();
	if (since) {
		range.since = parse_when(since, &context);
		context.anchor = range.since;
		context.direction = 1;
	}
	if (range.since < 0)
		return not_a_time("--since", since, &context, err);
	if (until && strcasecmp(until, "now") != 0)
		range.until = parse_when(until, &context);
	if (range.until < 0)
		return not_a_time("--until", until, &context, err);
	if (!since)
		range.since = range.until > DEFAULT_LENGTH_SECONDS ?
				      range.until - DEFAULT_LENGTH_SECONDS :
				      0;
	if (range.since >= range.until)
		return error_set(err, -EINVAL, "the range %s is empty; --since must be before %s",
				 time_range_format(range, text), until ? "--until" : "now");
	*out = range;
	return 0;
}

const char *time_range_format(struct time_range range, char out[WHEN_TEXT_SIZE])
{
	struct tm since, until;

	localtime_r(&range.since, &since);
	localtime_r(&range.until, &until);

	struct occurrences starts = occurrences_like(range.since);
	bool needs_zone = since.tm_gmtoff != until.tm_gmtoff || starts.first != starts.last;
	bool is_same_day = since.tm_year == until.tm_year && since.tm_yday == until.tm_yday;
	size_t length = strftime(out, WHEN_TEXT_SIZE / 2, needs_zone ? "%F %T %Z to " : "%F %T to ",
				 &since);
	strftime(out + length, WHEN_TEXT_SIZE / 2, is_same_day ? "%T %Z" : "%F %T %Z", &until);
	return out;
}

#include "commands/shared/when.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/values.h"

enum {
	DEFAULT_LENGTH_SECONDS = 15 * 60,
	MAX_TEXT = 64,
};

#define LAST_SECOND INT64_C(4294967295)

/* A time of day with no date is looked for in one direction from another time. */
struct anchor {
	time_t time;
	int direction; /* -1 for the latest up to it, 1 for the first after it. */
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
	if (cursor_accept(cur, "z") || cursor_accept(cur, "utc") || cursor_accept(cur, "gmt"))
		return true;

	int sign = cursor_accept(cur, "+") ? 1 : -(int)cursor_accept(cur, "-");
	if (!sign)
		return false;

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

struct civil_time {
	struct tm fields;
	bool has_zone;
	int zone_seconds;
};

/* `is_dst` is -1 to let the C library decide. */
static time_t resolve(const struct civil_time *civil, int days_later, int is_dst)
{
	struct tm fields = civil->fields;

	fields.tm_mday += days_later;
	fields.tm_isdst = is_dst;
	if (civil->has_zone)
		return timegm(&fields) - civil->zone_seconds;

	time_t time = mktime(&fields);
	return is_dst < 0 || fields.tm_isdst == is_dst ? time : resolve(civil, days_later, -1);
}

/* When the clocks go back, a time of day comes twice. */
static time_t nearest_occurrence(const struct civil_time *civil, struct anchor anchor)
{
	time_t best = anchor.direction < 0 ? -1 : LAST_SECOND + 1;

	for (int days = -2; days <= 2; days++) {
		for (int is_dst = 0; is_dst <= 1; is_dst++) {
			time_t time = resolve(civil, days, is_dst);

			if (anchor.direction < 0 ? time <= anchor.time && time > best :
						   time > anchor.time && time < best)
				best = time;
		}
	}
	return best;
}

static time_t parse_civil(const char *text, time_t now, struct anchor anchor)
{
	/* As systemd writes it. */
	if (fnmatch("@(mon|tue|wed|thu|fri|sat|sun) [0-9]*-*", text, FNM_EXTMATCH) == 0)
		text += strlen("mon ");

	struct cursor cur = cursor_over(text, strlen(text));
	struct civil_time civil = { 0 };
	bool is_yesterday = cursor_accept(&cur, "yesterday");
	bool is_named_day = is_yesterday || cursor_accept(&cur, "today");
	bool is_dated = text[strspn(text, "0123456789")] == '-';

	localtime_r(is_named_day ? &now : &anchor.time, &civil.fields);
	civil.fields.tm_hour = civil.fields.tm_min = civil.fields.tm_sec = 0;
	if (is_dated)
		read_date(&cur, &civil.fields);
	cursor_skip_blanks(&cur);
	if (cursor_remaining(&cur) || !(is_dated || is_named_day))
		read_clock(&cur, &civil.fields);
	civil.has_zone = read_zone(&cur, &civil.zone_seconds);
	if (cur.failed || cursor_remaining(&cur))
		return -1;
	return is_dated || is_named_day ? resolve(&civil, -(int)is_yesterday, -1) :
					  nearest_occurrence(&civil, anchor);
}

/* Returns -1 if the text is no time. */
static time_t parse_when(const char *given, time_t now, struct anchor anchor)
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
		return now;
	if (cursor_accept(&cur, "@")) {
		uint64_t seconds = cursor_digits(&cur, 10);

		if (cursor_accept(&cur, "."))
			cursor_digits(&cur, 10);
		return cur.failed || cursor_remaining(&cur) || seconds > LAST_SECOND ?
			       -1 :
			       (time_t)seconds;
	}

	time_t civil = parse_civil(text, now, anchor);
	if (civil >= 0)
		return civil <= LAST_SECOND ? civil : -1;
	if (length > strlen(" ago") && strcmp(text + length - strlen(" ago"), " ago") == 0)
		length -= strlen(" ago");
	memcpy(text, given, length);
	text[length] = '\0';
	/* A bare number might be seconds, minutes or an hour of the day. */
	return isalpha((unsigned char)text[length - 1]) &&
			       parse_duration(text + (text[0] == '-'), &age_ns) ?
		       now - (time_t)(age_ns / NS_PER_SECOND) :
		       -1;
}

static int not_a_time(const char *option, const char *text, struct error *err)
{
	return error_set(
		err, -EINVAL,
		"%s takes a time such as 15m, '15 min ago', 14:05, '2026-12-25 14:05', 'yesterday 23:50', 2026-12-25T14:05:00Z, @SECONDS or now, not '%s'",
		option, text);
}

int time_range_parse(const char *since, const char *until, time_t now, struct time_range *out,
		     struct error *err)
{
	struct time_range range = { .until = now + 1 }; /* With the second that has begun. */
	struct anchor anchor = { now, -1 };
	char text[WHEN_TEXT_SIZE];

	tzset();
	if (since) {
		range.since = parse_when(since, now, anchor);
		anchor = (struct anchor){ range.since, 1 };
	}
	if (range.since < 0)
		return not_a_time("--since", since, err);
	if (until && strcasecmp(until, "now") != 0)
		range.until = parse_when(until, now, anchor);
	if (range.until < 0)
		return not_a_time("--until", until, err);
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

	bool is_same_zone = since.tm_gmtoff == until.tm_gmtoff;
	bool is_same_day = since.tm_year == until.tm_year && since.tm_yday == until.tm_yday;
	size_t length = strftime(out, WHEN_TEXT_SIZE / 2,
				 is_same_zone ? "%F %T to " : "%F %T %Z to ", &since);
	strftime(out + length, WHEN_TEXT_SIZE / 2, is_same_day ? "%T %Z" : "%F %T %Z", &until);
	return out;
}

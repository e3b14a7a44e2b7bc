#include "commands/shared/when.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "tests/unit/support/unit.h"

enum {
	CHRISTMAS_NOON = 1798196400, /* 2026-12-25 12:00:00 CET. */
	CLOCKS_WENT_BACK = 1792894200, /* 2026-10-25 03:10:00 CET, after 02:00 came twice. */
};

static const struct range_case {
	const char *name;
	const char *since;
	const char *until;
	const char *want; /* Or a part of the complaint. */
	time_t now;
} ranges[] = {
#define ROW(name, since, until, want)                    \
	{                                                \
		name, since, until, want, CHRISTMAS_NOON \
	}
	ROW("the default", NULL, NULL, "2026-12-25 11:45:01 to 12:00:01 CET"),
	ROW("an age", "2h", "90m", "2026-12-25 10:00:00 to 10:30:00 CET"),
	ROW("an age in words", " 15 Min ago ", "now", "2026-12-25 11:45:00 to 12:00:01 CET"),
	ROW("journalctl's age", "-1h", NULL, "2026-12-25 11:00:00 to 12:00:01 CET"),
	ROW("last night", "03:10", "03:15", "2026-12-25 03:10:00 to 03:15:00 CET"),
	ROW("not yet today", "14:05", "14:06:30", "2026-12-24 14:05:00 to 14:06:30 CET"),
	ROW("over midnight", "23:50", "0:10", "2026-12-24 23:50:00 to 2026-12-25 00:10:00 CET"),
	ROW("yesterday", "yesterday 9:00", "9:30", "2026-12-24 09:00:00 to 09:30:00 CET"),
	ROW("am and pm", "12:30 AM", "1:00pm", "2026-12-25 00:30:00 to 13:00:00 CET"),
	ROW("dates", "2026-07-01", "2026-07-01 14:05", "2026-07-01 00:00:00 to 14:05:00 CEST"),
	ROW("RFC 3339", "2026-12-25T03:00:00.5Z", "2026-12-25T00:30:00-05:00",
	    "2026-12-25 04:00:00 to 06:30:00 CET"),
	ROW("two units", "1h30m", "1 h 15 min ago", "2026-12-25 10:30:00 to 10:45:00 CET"),
	ROW("only an hour", "3am", "4 am", "2026-12-25 03:00:00 to 04:00:00 CET"),
	ROW("systemd's", "Fri 2026-12-25 10:00:00 UTC", "11:30",
	    "2026-12-25 11:00:00 to 11:30:00 CET"),
	ROW("a month or a minute", "1M", NULL, "not '1M'"),
	ROW("a part with no unit", "1h30", NULL, "not '1h30'"),
	ROW("seconds", "@1798196340", "@1798196400", "2026-12-25 11:59:00 to 12:00:00 CET"),
	ROW("only an end", NULL, "03:15", "2026-12-25 03:00:00 to 03:15:00 CET"),
	{ "the later of two", "02:30", NULL, "2026-10-25 02:30:00 CET to 03:10:01 CET",
	  CLOCKS_WENT_BACK },
	{ "the same for an end", "01:50", "02:30", "2026-10-25 01:50:00 CEST to 02:30:00 CET",
	  CLOCKS_WENT_BACK },
	{ "one that has come only once", "02:10", "02:20",
	  "2026-10-25 02:10:00 CEST to 02:20:00 CEST", CLOCKS_WENT_BACK - 100 * 60 },
	ROW("a dated start that came twice", "2026-10-25 02:30", "2026-10-25 04:00",
	    "2026-10-25 02:30:00 CET to 04:00:00 CET"),
	ROW("a dated end that came twice", "2026-10-25 01:00", "2026-10-25 02:30",
	    "2026-10-25 01:00:00 CEST to 02:30:00 CET"),
	ROW("one text is one time", "2026-10-25 02:30", "2026-10-25 02:30", "is empty"),
	ROW("an end in the start's pass", "2026-10-25 02:10 CEST", "02:20",
	    "2026-10-25 02:10:00 CEST to 02:20:00 CEST"),
	ROW("an end in the next pass", "2026-10-25 02:50 CEST", "02:20",
	    "2026-10-25 02:50:00 CEST to 02:20:00 CET"),
	ROW("a time that was skipped", "2026-03-29 02:30", "04:00",
	    "2026-03-29 03:30:00 to 04:00:00 CEST"),
	ROW("the zone as printed", "2026-12-25 11:45:01 CET", "11:50:00 CET",
	    "2026-12-25 11:45:01 to 11:50:00 CET"),
	ROW("the other season's zone", "Wed 2026-07-01 12:00 CET", "2 pm cest",
	    "2026-07-01 13:00:00 to 14:00:00 CEST"),
	ROW("the page's zone", "10:00 GMT+5:30", "09:00 GMT-1",
	    "2026-12-25 05:30:00 to 11:00:00 CET"),
	ROW("another place's zone", "10:00 IST", NULL, "not this host's time zone"),
	ROW("a bare number", "15", NULL, "--since takes a time such as"),
	ROW("no such hour", "1h", "25:00", "--until takes a time such as"),
	ROW("no such day", "2026-02-30", NULL, "not '2026-02-30'"),
	ROW("day or month first", "01/02/2026", NULL, "not '01/02/2026'"),
	ROW("nothing", "", NULL, "not ''"),
	ROW("backwards", "1h", "2h", "--since must be before --until"),
#undef ROW
};

static void check_range(void **state)
{
	const struct range_case *row = *state;
	struct time_range range;
	struct error err;
	char text[WHEN_TEXT_SIZE];

	if (time_range_parse(row->since, row->until, row->now, &range, &err) == 0)
		assert_string_equal(time_range_format(range, text), row->want);
	else if (!strstr(err.text, row->want))
		fail_msg("%s", err.text);
}

/* Through a year with both changes of the clocks, in zones with names, numbers and half hours. */
static void what_is_printed_reads_back(void **state)
{
	static const char *const zones[] = { "CET-1CEST,M3.5.0,M10.5.0/3",
					     "EST5EDT,M3.2.0,M11.1.0",
					     "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0",
					     "IST-5:30",
					     "GMT0BST,M3.5.0/1,M10.5.0",
					     "ChST-10",
					     "<-03>3" };

	for (size_t i = 0; i < ARRAY_LEN(zones); i++) {
		setenv("TZ", zones[i], 1);
		tzset();
		for (time_t start = CHRISTMAS_NOON - 300 * 86400; start < CHRISTMAS_NOON;
		     start += 3000) {
			struct time_range printed = { start, start + 1200 }, read;
			char text[WHEN_TEXT_SIZE];
			char *to = strstr(time_range_format(printed, text), " to ");

			*to = '\0';
			assert_int_equal(time_range_parse(text, to + strlen(" to "), CHRISTMAS_NOON,
							  &read, NULL),
					 0);
			assert_memory_equal(&read, &printed, sizeof(read));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(what_is_printed_reads_back) };

	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	int failures = RUN_TABLE(ranges, check_range);
	return failures + RUN_TESTS(tests);
}

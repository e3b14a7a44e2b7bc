/* Times as people type and read them. All are seconds since 1970. */
#pragma once

#include <time.h>

struct error;

struct time_range {
	time_t since;
	time_t until; /* Not included. */
};

/* Either text may be NULL: the range then ends now, or is 15 minutes long. */
int time_range_parse(const char *since, const char *until, time_t now, struct time_range *out,
		     struct error *err);

enum {
	WHEN_TEXT_SIZE = 96
};

/* In local time. The end has no date if it is the same as the start's. Returns `out`. */
const char *time_range_format(struct time_range range, char out[WHEN_TEXT_SIZE]);

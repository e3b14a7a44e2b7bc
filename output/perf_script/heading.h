/*
 * The line with which perf script begins a sample. -F chooses its fields, but not their order:
 *
 *     COMM PID/TID [CPU] MISC DATE TIME-OF-DAY TIME: PERIOD EVENT: TRACE ADDRESS SYMBOL (BINARY)
 *
 * Nothing says which are there, and COMM may hold anything. So fields are known by their form, and
 * where that is not enough, by the width to which perf pads them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The texts are parts of the line, and NULL if absent. */
struct perf_heading {
	const char *comm;
	const char *event; /* As perf was given it, such as "cycles:u" or "sched:sched_switch". */
	char *frame; /* The sampled address and all after it, if there is no call graph. */
	/* For a line that is no sample, such as "LOST lost 12": the text after "PERF_RECORD_". */
	const char *record;
	uint32_t pid; /* With only one ID on the line, both are that. */
	uint32_t tid;
	uint64_t time_ns;
	uint64_t period;
	bool has_both_ids;
	bool has_time;
	bool has_period;
};

/* Changes the line. Any line gives a result: one with no field at all is only a COMM. */
struct perf_heading perf_heading_parse(char *line);

/* Two signs that a line begins a sample. Neither changes it. */
bool perf_heading_has_time(const char *line);
bool perf_heading_has_address(const char *line);

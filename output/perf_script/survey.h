/* What must be known of all of perf script's text before its first sample can be counted. */
#pragma once

#include "base/hash_map.h"
#include "base/intern.h"
#include "output/perf_script/samples.h"

struct perf_event {
	uint64_t samples;
	uint64_t samples_with_period;
	uint64_t samples_with_time;
	uint64_t steps_back; /* Samples that are earlier than the one before. */
	uint64_t previous_ns;
	uint64_t first_ns;
	uint64_t last_ns;
};

/* Zero it to begin. */
struct perf_survey {
	struct intern_table event_names; /* Samples that name no event have "". */
	VECTOR(struct perf_event) events; /* In the same order. */
	struct intern_table comms;
	struct hash_map main_threads; /* For a PID, the first of its main thread's `comms`. */
	struct perf_samples samples; /* As it was left at the end of the text. */
};

void perf_survey_release(struct perf_survey *survey);
int perf_survey_take(struct perf_survey *survey, const char *text, struct error *err);

/* Notes the name if the heading is that of a main thread. Returns false when memory runs out. */
bool perf_survey_see_thread(struct perf_survey *survey, const struct perf_heading *heading);

/* The number of the event to show: one that measures time, or else the one with most samples. */
uint32_t perf_survey_choose_event(const struct perf_survey *survey);

enum {
	PERF_EVENT_WORD_SIZE = 32
};

/* The event without its modifiers, as a word of pprof's: "page-faults:u" is "page_faults". */
void perf_event_word(const char *name, char out[PERF_EVENT_WORD_SIZE]);
/* Whether its period is in nanoseconds. */
bool perf_event_is_clock(const char *name);

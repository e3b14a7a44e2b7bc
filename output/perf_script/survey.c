#include "output/perf_script/survey.h"

#include <ctype.h>
#include <stdio.h>

#include "base/error.h"

void perf_survey_release(struct perf_survey *survey)
{
	intern_deinit(&survey->event_names);
	vector_deinit(&survey->events);
	intern_deinit(&survey->comms);
	hash_map_deinit(&survey->main_threads);
	perf_samples_release(&survey->samples);
}

bool perf_survey_see_thread(struct perf_survey *survey, const struct perf_heading *heading)
{
	if (!heading->has_both_ids || !heading->comm || heading->pid != heading->tid)
		return true;

	uint32_t comm = intern_add(&survey->comms, heading->comm);
	return comm && hash_map_put(&survey->main_threads,
				    (struct hash_slot){ heading->pid, .number = comm });
}

static bool count_sample(struct perf_survey *survey, const struct perf_heading *heading)
{
	uint32_t number = intern_add(&survey->event_names, heading->event ?: "");

	if (!number ||
	    (number > survey->events.count &&
	     !vector_push(&survey->events, (struct perf_event){ .first_ns = UINT64_MAX })))
		return false;

	struct perf_event *event = &survey->events.items[number - 1];
	event->samples++;
	event->samples_with_period += heading->has_period;
	event->samples_with_time += heading->has_time;
	event->steps_back += heading->time_ns < event->previous_ns;
	event->previous_ns = heading->time_ns;
	if (heading->time_ns < event->first_ns)
		event->first_ns = heading->time_ns;
	if (heading->time_ns > event->last_ns)
		event->last_ns = heading->time_ns;
	return hash_map_get(&survey->main_threads, heading->pid).number ||
	       perf_survey_see_thread(survey, heading);
}

int perf_survey_take(struct perf_survey *survey, const char *text, struct error *err)
{
	int rc;

	survey->samples.rest = text;
	while ((rc = perf_samples_next(&survey->samples, false, err)) > 0)
		if (!count_sample(survey, &survey->samples.heading))
			return error_no_memory(err);
	return rc;
}

/* As in "cycles:u", and in "cpu-clock/period=100000/". A tracepoint's name has a ':' too. */
static size_t length_without_modifiers(const char *name)
{
	const char *colon = strrchr(name, ':'), *slash = strchr(name, '/');

	if (slash && strchr(slash, '='))
		return slash - name;
	if (slash)
		return strrchr(name, '/') - name;
	return colon && !colon[1 + strspn(colon + 1, "ukhIGHpPSDWeb")] ? (size_t)(colon - name) :
									 strlen(name);
}

void perf_event_word(const char *name, char out[PERF_EVENT_WORD_SIZE])
{
	size_t length = length_without_modifiers(name);
	/* A tracepoint's name seldom needs its group. */
	const char *group_end = memchr(name, ':', length);
	const char *start = group_end ? group_end + 1 : name;

	length -= start - name;
	snprintf(out, PERF_EVENT_WORD_SIZE, "%.*s",
		 length < PERF_EVENT_WORD_SIZE ? (int)length : PERF_EVENT_WORD_SIZE - 1, start);
	if (!out[0])
		snprintf(out, PERF_EVENT_WORD_SIZE, "events");
	for (; *out; out++)
		if (!isascii(*out) || !isalnum((unsigned char)*out))
			*out = '_';
}

bool perf_event_is_clock(const char *name)
{
	char word[PERF_EVENT_WORD_SIZE];

	perf_event_word(name, word);
	return strcmp(word, "cpu_clock") == 0 || strcmp(word, "task_clock") == 0;
}

static bool measures_time(const char *name)
{
	char word[PERF_EVENT_WORD_SIZE];

	perf_event_word(name, word);
	return perf_event_is_clock(name) || (strstr(word, "cycles") && !strstr(word, "stall"));
}

uint32_t perf_survey_choose_event(const struct perf_survey *survey)
{
	uint64_t most = 0;
	uint32_t best = 0;
	bool best_measures_time = false;

	for (uint32_t number = 1; number <= survey->events.count; number++) {
		bool is_time = measures_time(intern_string(&survey->event_names, number));
		uint64_t samples = survey->events.items[number - 1].samples;

		if (is_time == best_measures_time ? samples > most : is_time) {
			best = number;
			best_measures_time = is_time;
			most = samples;
		}
	}
	return best;
}

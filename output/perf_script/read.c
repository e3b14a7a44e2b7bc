#include "output/perf_script/read.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/scoped.h"
#include "output/perf_script/stack.h"
#include "output/perf_script/survey.h"

enum {
	SHORTEST_TICK_MS = 10,
	MAX_TICKS = 2000,
	MAX_LISTED_EVENTS = 8,
	COMMENT_SIZE = 512,
};

struct reader {
	struct profile *profile;
	struct perf_survey survey;
	struct perf_stacks stacks;
	const char *event_name;
	const struct perf_event *event;
	struct profile_value total;
	uint32_t first_lone_id;
	bool has_several_lone_ids; /* Samples have one ID each, and not all the same. */
};

static void reader_release(struct reader *reader)
{
	perf_survey_release(&reader->survey);
	perf_stacks_release(&reader->stacks);
}

static int check_event(const struct reader *reader, struct error *err)
{
	const struct perf_event *event = reader->event;

	if (!reader->event_name[0] && reader->survey.samples.declared_events > 1)
		return error_set(
			err, -EINVAL,
			"it has several events, and does not say which sample is of which; run perf script with -F +event");
	if (event->samples_with_period && event->samples_with_period < event->samples)
		return error_set(
			err, -EINVAL,
			"only some of its samples have a period; give the output of one perf script, unchanged");
	return 0;
}

/* A clock counts samples, as cairn's own does. Other events count their periods, as with -e. */
static struct profile_measure measure_of_event(const char *name, bool has_periods)
{
	struct profile_measure measure = MEASURE_CPU;
	char word[PERF_EVENT_WORD_SIZE];

	perf_event_word(name, word);
	if (!has_periods)
		measure.columns[COLUMN_WEIGHT].unit[0] = '\0';
	if (perf_event_is_clock(name) || (!name[0] && !has_periods))
		return measure;
	if (has_periods)
		return measure_of_samples(word, "count", COLUMN_WEIGHT);
	/* The unit keeps it from being compared with the samples of another event. */
	snprintf(measure.columns[COLUMN_COUNT].name, sizeof(measure.columns[COLUMN_COUNT].name),
		 "%.23s_samples", word);
	return measure;
}

static bool set_times(struct reader *reader)
{
	const struct perf_event *event = reader->event;
	struct profile *profile = reader->profile;

	/* perf sorts by time, so these are the gaps between samples that --deltatime prints. */
	if (event->samples_with_time < event->samples || event->steps_back > event->samples / 8 + 1)
		return true;

	int64_t end_ms = (int64_t)((event->last_ns - event->first_ns) / NS_PER_MS) + 1;
	profile->tick_ms = SHORTEST_TICK_MS;
	while (end_ms / profile->tick_ms > MAX_TICKS && profile->tick_ms <= UINT32_MAX / 10)
		profile->tick_ms *= 10;
	/* The samples decide this length. Dividing by it would hide that a program got slower. */
	profile->is_whole_run = true;
	return profile_add_span(profile,
				(struct profile_span){ 0, end_ms, reader->survey.samples.lost });
}

static uint32_t add_task(struct reader *reader, const struct perf_heading *heading)
{
	struct profile *profile = reader->profile;
	struct profile_task task = { .pid = heading->pid };
	uint32_t main_comm = hash_map_get(&reader->survey.main_threads, heading->pid).number;

	if (!heading->has_both_ids && heading->pid) {
		reader->first_lone_id = reader->first_lone_id ?: heading->pid;
		reader->has_several_lone_ids |= heading->pid != reader->first_lone_id;
	}
	if (heading->comm || heading->pid)
		task.labels[LABEL_THREAD] =
			profile_add_string(profile, heading->comm ?: "[unknown]");
	task.labels[LABEL_PROCESS] =
		main_comm ? profile_add_string(profile,
					       intern_string(&reader->survey.comms, main_comm)) :
			    task.labels[LABEL_THREAD];
	return profile_add_task(profile, task);
}

static int add_sample(struct reader *reader, const struct perf_samples *samples, struct error *err)
{
	const struct perf_heading *heading = &samples->heading;
	struct profile *profile = reader->profile;
	uint64_t period = heading->has_period ? heading->period : 0;
	struct profile_value value = {
		.of = { [COLUMN_COUNT] = profile->measure.shown == COLUMN_WEIGHT ? period : 1,
			[COLUMN_WEIGHT] = period }
	};

	if (period >= PROFILE_MAX_TOTAL - reader->total.of[COLUMN_WEIGHT])
		return error_set(err, -E2BIG,
				 "line %zu: the periods add up to more than the limit of 2^53",
				 samples->line_number);
	if (!value.of[COLUMN_COUNT])
		return 0;
	profile_value_add(&reader->total, value);

	struct profile_key key = {
		.tick = profile_tick_of(
			profile,
			(int64_t)((heading->time_ns - reader->event->first_ns) / NS_PER_MS)),
		.task = add_task(reader, heading),
		.stack = perf_stacks_add(&reader->stacks, samples->frames.items,
					 samples->frames.count),
	};
	return key.stack && profile_count(profile, key, value) ? 0 : error_no_memory(err);
}

static int add_samples(struct reader *reader, const char *text, struct error *err)
{
	SCOPED(perf_samples) struct perf_samples samples = { .rest = text };
	int rc;

	while ((rc = perf_samples_next(&samples, true, err)) > 0) {
		/* An exec gives the process another name from there on. */
		if (!perf_survey_see_thread(&reader->survey, &samples.heading))
			return error_no_memory(err);
		if (strcmp(samples.heading.event ?: "", reader->event_name) == 0 &&
		    (rc = add_sample(reader, &samples, err)) < 0)
			break;
	}
	return rc;
}

__attribute__((format(printf, 2, 3))) static bool add_comment(struct profile *profile,
							      const char *format, ...)
{
	char text[COMMENT_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	uint32_t comment = profile_add_string(profile, text);
	return comment && vector_push(&profile->comments, comment);
}

static bool comment_on_events(const struct reader *reader)
{
	const struct perf_survey *survey = &reader->survey;
	bool ok = !reader->event_name[0] ||
		  add_comment(reader->profile, "from %" PRIu64 " sample%s of perf's event %s",
			      reader->event->samples, plural(reader->event->samples),
			      reader->event_name);

	for (uint32_t i = 0; ok && i < survey->events.count && i < MAX_LISTED_EVENTS; i++) {
		const struct perf_event *event = &survey->events.items[i];

		if (event != reader->event)
			ok = add_comment(reader->profile, "left out: %" PRIu64 " sample%s of %s",
					 event->samples, plural(event->samples),
					 *intern_string(&survey->event_names, i + 1) ?
						 intern_string(&survey->event_names, i + 1) :
						 "no named event");
	}
	return ok &&
	       (survey->events.count == 1 ||
		add_comment(
			reader->profile,
			"its %zu events cannot be added up; perf script --per-event-dump writes a file for each",
			survey->events.count));
}

static bool comment_on_text(const struct reader *reader)
{
	const struct perf_samples *samples = &reader->survey.samples;
	struct profile *profile = reader->profile;
	bool ok = true;

	if (samples->lost)
		ok &= add_comment(profile, "perf lost %" PRIu64 " records", samples->lost);
	if (reader->has_several_lone_ids)
		ok &= add_comment(
			profile,
			"each thread counts as a process, since a sample has only one ID; perf script -F +pid gives both");
	if (samples->stray_lines)
		ok &= add_comment(
			profile, "warning: skipped %zu line%s outside any sample, from line %zu on",
			samples->stray_lines, plural(samples->stray_lines),
			samples->first_stray_line);
	return ok;
}

int perf_script_read(const char *text, struct profile *out, struct error *err)
{
	SCOPED(reader) struct reader reader = { out, .stacks.profile = out };
	int rc = perf_survey_take(&reader.survey, text, err);
	uint32_t chosen = rc < 0 ? 0 : perf_survey_choose_event(&reader.survey);

	if (!chosen)
		return rc;
	reader.event = &reader.survey.events.items[chosen - 1];
	reader.event_name = intern_string(&reader.survey.event_names, chosen);
	rc = check_event(&reader, err);
	if (rc < 0)
		return rc;

	out->measure = measure_of_event(reader.event_name, reader.event->samples_with_period);
	rc = set_times(&reader) ? add_samples(&reader, text, err) : error_no_memory(err);
	if (rc < 0)
		return rc;
	if (out->measure.shown == COLUMN_WEIGHT)
		out->period = reader.total.of[COLUMN_WEIGHT] / reader.event->samples;
	return comment_on_events(&reader) && comment_on_text(&reader) ? 0 : error_no_memory(err);
}

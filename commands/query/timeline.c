#include "commands/query/timeline.h"

#include <errno.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/scoped.h"
#include "commands/query/coverage.h"
#include "output/table/json.h"

enum {
	BAR_COLUMNS = 30,
};

struct interval {
	uint64_t weight_ns;
	uint64_t top_weight_ns;
	uint32_t top_name;
	int64_t covered_ms;
};

struct consumer {
	uint32_t tick;
	uint32_t name;
};

struct timeline {
	VECTOR(struct interval) intervals;
	struct intern_table names;
	struct intern_table consumers;
	VECTOR(uint64_t) consumer_weights;
};

static void timeline_release(struct timeline *timeline)
{
	vector_deinit(&timeline->intervals);
	intern_deinit(&timeline->names);
	intern_deinit(&timeline->consumers);
	vector_deinit(&timeline->consumer_weights);
}

void timeline_prepare(struct profile *profile, struct time_range range, int max_ticks)
{
	static const int choices[] = {
		1,   2,	  5,	10,   15,	30,	  60,	     120,	  300,
		600, 900, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, DAY_SECONDS, 7 * DAY_SECONDS
	};
	size_t i = 0;
	struct tm local;

	while (i + 1 < ARRAY_LEN(choices) &&
	       (time_t)choices[i] * max_ticks < range.until - range.since)
		i++;
	localtime_r(&range.since, &local);
	profile->tick_ms = choices[i] * MS_PER_SECOND;
	profile->origin_ms =
		(range.since - (range.since + local.tm_gmtoff + DAY_SECONDS) % choices[i]) *
		MS_PER_SECOND;
}

static uint32_t name_consumer(struct timeline *timeline, const struct profile *profile,
			      const struct view *view, const struct profile_task *task)
{
	char buffer[GROUP_NAME_SIZE], text[2 * GROUP_NAME_SIZE];
	const char *group = group_name(profile, task, view->grouping, buffer);
	const char *process = profile_string(profile, task->labels[LABEL_PROCESS]);

	if (view->grouping == GROUP_BY_PID)
		snprintf(text, sizeof(text), "%s %s", process, group);
	else if (view->threads && !group)
		snprintf(text, sizeof(text), "%s/%s", process,
			 profile_string(profile, task->labels[LABEL_THREAD]));
	else
		snprintf(text, sizeof(text), "%s", group ? group : process);
	return intern_add(&timeline->names, text);
}

static bool add_weight(struct timeline *timeline, struct consumer consumer, uint64_t weight_ns)
{
	if (consumer.tick >= timeline->intervals.count)
		return true;

	uint32_t id = consumer.name ? intern_add(&timeline->consumers, &consumer) : 0;
	if (!id ||
	    (id > timeline->consumer_weights.count && !vector_push(&timeline->consumer_weights, 0)))
		return false;

	struct interval *interval = &timeline->intervals.items[consumer.tick];
	uint64_t own_ns = timeline->consumer_weights.items[id - 1] += weight_ns;
	interval->weight_ns += weight_ns;
	/* A tie goes by name, since the order of the samples depends on how they were read. */
	if (own_ns > interval->top_weight_ns ||
	    (own_ns == interval->top_weight_ns &&
	     strcmp(intern_string(&timeline->names, consumer.name),
		    intern_string(&timeline->names, interval->top_name)) < 0)) {
		interval->top_weight_ns = own_ns;
		interval->top_name = consumer.name;
	}
	return true;
}

static bool fill(struct timeline *timeline, const struct profile *profile, const struct view *view,
		 struct time_range range)
{
	int64_t since_ms = range.since * MS_PER_SECOND, until_ms = range.until * MS_PER_SECOND;

	for (int64_t ms = profile->origin_ms; ms < until_ms; ms += profile->tick_ms) {
		int64_t end_ms = ms + profile->tick_ms;
		struct interval interval = { .covered_ms = coverage_ms(
						     profile, ms > since_ms ? ms : since_ms,
						     end_ms < until_ms ? end_ms : until_ms) };

		if (!vector_push(&timeline->intervals, interval))
			return false;
	}
	for (uint32_t id = 1; id <= profile->keys.count; id++) {
		const struct profile_key *key = profile_key(profile, id);
		uint32_t name =
			name_consumer(timeline, profile, view, profile_task(profile, key->task));

		if (!add_weight(timeline, (struct consumer){ key->tick, name },
				profile->values.items[id - 1].of[COLUMN_WEIGHT]))
			return false;
	}
	return true;
}

/* In a moment at the edge of a gap, a single sample would look like a spike. */
static bool has_data(const struct interval *interval)
{
	return interval->covered_ms >= MS_PER_SECOND / 2;
}

static double cores(const struct interval *interval, uint64_t weight_ns)
{
	return has_data(interval) ? (double)weight_ns / NS_PER_MS / (double)interval->covered_ms :
				    0;
}

static void write_row(const struct timeline *timeline, const struct interval *interval,
		      time_t start, double peak, FILE *stream)
{
	char when[32], bar[BAR_COLUMNS + 1] = "";
	double used = cores(interval, interval->weight_ns);
	struct tm local;

	strftime(when, sizeof(when), "%F %T", localtime_r(&start, &local));
	if (!has_data(interval)) {
		fprintf(stream, "%s %7s  (no data)\n", when, "-");
	} else if (!interval->weight_ns) {
		fprintf(stream, "%s %7.2f\n", when, used);
	} else {
		memset(bar, '#', (size_t)(used / peak * BAR_COLUMNS));
		fprintf(stream, "%s %7.2f  %-*s  %s (%.2f)\n", when, used, BAR_COLUMNS, bar,
			intern_string(&timeline->names, interval->top_name),
			cores(interval, interval->top_weight_ns));
	}
}

int timeline_write(const struct report *report, struct time_range range, FILE *stream)
{
	const struct profile *profile = report->profile;
	SCOPED(timeline)
	struct timeline timeline = { .consumers.key_size = sizeof(struct consumer) };
	double peak = 0;

	if (range.since >= range.until)
		return 0;
	if (!fill(&timeline, profile, report->view, range))
		return -ENOMEM;
	for (size_t i = 0; i < timeline.intervals.count; i++) {
		const struct interval *interval = &timeline.intervals.items[i];

		if (cores(interval, interval->weight_ns) > peak)
			peak = cores(interval, interval->weight_ns);
	}

	fprintf(stream, "%-19s %7s  %*s  %s\n", "From", "Cores", BAR_COLUMNS, "", "Top consumer");
	for (size_t i = 0; i < timeline.intervals.count; i++)
		write_row(&timeline, &timeline.intervals.items[i],
			  profile_time_of(profile, i) / MS_PER_SECOND, peak, stream);
	return 0;
}

static json_t *interval_json(const struct timeline *timeline, const struct interval *interval,
			     int64_t start_ms)
{
	bool has_top = has_data(interval) && interval->weight_ns;

	return json_pack("{s:I, s:I, s:o, s:o}", "start_ms", (json_int_t)start_ms, "covered_ms",
			 (json_int_t)interval->covered_ms, "cores",
			 has_data(interval) ? json_real(cores(interval, interval->weight_ns)) :
					      json_null(),
			 "top",
			 has_top ? json_pack("{s:s, s:f}", "name",
					     intern_string(&timeline->names, interval->top_name),
					     "cores", cores(interval, interval->top_weight_ns)) :
				   json_null());
}

int timeline_write_json(const struct report *report, struct time_range range, FILE *stream)
{
	const struct profile *profile = report->profile;
	SCOPED(timeline)
	struct timeline timeline = { .consumers.key_size = sizeof(struct consumer) };
	json_auto_t *root = json_of_report("timeline", report), *intervals = json_array();
	bool ok = range.since >= range.until || fill(&timeline, profile, report->view, range);

	for (size_t i = 0; ok && i < timeline.intervals.count; i++)
		ok = json_array_append_new(intervals,
					   interval_json(&timeline, &timeline.intervals.items[i],
							 profile_time_of(profile, i))) == 0;
	if (!ok || json_object_set_new(root, "step_ms", json_integer(profile->tick_ms)) != 0 ||
	    json_object_set(root, "intervals", intervals) != 0)
		return -ENOMEM;
	return json_write_object(root, stream);
}

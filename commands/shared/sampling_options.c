#include "commands/shared/sampling_options.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/values.h"

enum {
	DEFAULT_RATE_HZ = 99,
	MAX_PERIOD = 2000 * 1000 * 1000,
};

void sampling_options_init(struct sampling_options *options)
{
	*options = (struct sampling_options){
		.rate_hz = DEFAULT_RATE_HZ,
		.pipeline.naming.inlines = true,
		.pipeline.origin_ms = clock_ms(CLOCK_REALTIME) / MS_PER_SECOND * MS_PER_SECOND,
	};
}

void sampling_options_deinit(struct sampling_options *options)
{
	vector_deinit(&options->target.pids);
	vector_deinit(&options->pipeline.naming.debug_directories.paths);
}

static int parse_unwind(const char *text, enum unwind_preference *out, struct error *err)
{
	static const char *const names[] = { [PREFER_AUTO] = "auto",
					     [PREFER_FP] = "fp",
					     [PREFER_DWARF] = "dwarf",
					     [PREFER_SFRAME] = "sframe" };
	int choice = option_choice("--unwind", text, names, ARRAY_LEN(names), err);

	*out = choice;
	return choice;
}

static int parse_period(const char *text, uint64_t *out, struct error *err)
{
	struct cursor cur = cursor_over(text, strlen(text));

	*out = cursor_digits(&cur, 10);
	if (cur.failed || cursor_remaining(&cur) || *out == 0 || *out > MAX_PERIOD)
		return error_set(err, -EINVAL,
				 "--period takes a whole number from 1 to %d, not '%s'", MAX_PERIOD,
				 text);
	return 0;
}

int sampling_options_set(struct sampling_options *options, int option, const char *value,
			 struct error *err)
{
	options->all |= option == 'a';
	options->keep_root |= option == OPTION_KEEP_ROOT;
	options->pipeline.naming.inlines &= option != OPTION_NO_INLINE;
	options->pipeline.naming.skips_runtimes |= option == OPTION_NO_RUNTIMES;
	options->pipeline.naming.downloads |= option == OPTION_DEBUGINFOD;
	switch (option) {
	case 'd':
		if (parse_duration(value, &options->duration_ns))
			return 0;
		return error_set(
			err, -EINVAL,
			"-d takes a time of 1ms or more, such as 10, 1.5, 500ms or 2m, not '%s'",
			value);
	case OPTION_MIN_WAIT:
		if (parse_duration(value, &options->min_wait_ns))
			return 0;
		return error_set(err, -EINVAL,
				 "--min-wait takes a time of 1ms or more, such as 50ms, not '%s'",
				 value);
	case 'F':
		return option_rate(value, &options->rate_hz, err);
	case 'e':
		if (options->event.kind)
			return error_set(err, -EINVAL,
					 "-e takes one event; record each in a run of its own");
		return event_find(value, &options->event.kind, err);
	case OPTION_PERIOD:
		return parse_period(value, &options->event.period, err);
	case OPTION_CAPTURE:
		return option_capture(value, &options->capture, err);
	case OPTION_UNWIND:
		return parse_unwind(value, &options->pipeline.naming.preference, err);
	case OPTION_DEBUG_DIR:
		return vector_push(&options->pipeline.naming.debug_directories.paths, value) ?
			       0 :
			       error_no_memory(err);
	default:
		return target_options_set(&options->target, option, value, err);
	}
}

static int check_target(const struct sampling_options *options, const char *verb, struct error *err)
{
	unsigned count = target_options_count(&options->target) + options->all;

	if (count == 0 && !options->command)
		return error_set(
			err, -EINVAL,
			"nothing to %s; give -p PID, --unit NAME, --container NAME, --pod POD, --cgroup PATH, -a, or -- COMMAND",
			verb);
	if (count > 0 && options->command)
		return error_set(
			err, -EINVAL,
			"'%s' would be a second target; separate PIDs with commas, and limit the time with -d",
			options->command[0]);
	if (count > 1)
		return error_set(
			err, -EINVAL,
			"give only one of -p, --unit, --container, --pod, --cgroup and -a");
	return 0;
}

static int settle_event(struct sampling_options *options, struct view_options *output,
			struct error *err)
{
	struct sampled_event *event = &options->event;

	if (!event->kind && output->mode == MODE_HEAP) {
		options->heap_period = event->period;
		event->period = 0;
	}
	if (!event->kind && event->period)
		return error_set(err, -EINVAL,
				 "--period counts events; add -e, or set the rate with -F");
	if (!event->kind)
		return 0;
	if (output->mode != MODE_CPU)
		return error_set(err, -EINVAL,
				 "-e counts events, and --mode measures %s; give only one",
				 output->mode == MODE_HEAP ? "memory" : "time");
	if (!event->period)
		event->period = event->kind->usual_period;
	output->view.weight_per_count = 1;
	return 0;
}

int sampling_options_settle(struct sampling_options *options, struct view_options *output,
			    const char *verb, struct error *err)
{
	if (check_target(options, verb, err) < 0)
		return -EINVAL;
	if ((options->min_wait_ns || options->wakers) && !mode_has_waits(output->mode))
		return error_set(err, -EINVAL,
				 "%s is about waits; add --mode off-cpu or --mode wall",
				 options->wakers ? "--wakers" : "--min-wait");
	return settle_event(options, output, err);
}

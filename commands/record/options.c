#include "commands/record/options.h"

#include <errno.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/values.h"
#include "commands/shared/capture_option.h"

enum {
	DEFAULT_RATE_HZ = 99,
	TICK_MS = 100,
	MAX_PERIOD = 2000 * 1000 * 1000,
};

static const char help[] =
	"Usage: cairn record [OPTION]... TARGET\n"
	"\n"
	"Sample where CPU time goes, and write folded stacks for a flame graph.\n"
	"\n"
	"Targets, each with its threads and descendants:\n"
	"  -p, --pid PID[,PID]     running processes\n"
	"      --cgroup PATH       a cgroup, and those below it\n"
	"      --unit NAME         a systemd unit or slice\n"
	"      --container NAME    a container, by its name or the start of its ID\n"
	"      --pod POD           a Kubernetes pod: NAME, NAMESPACE/NAME or its UID\n"
	"  -a, --all               all processes in this PID namespace\n"
	"  -- COMMAND...           a command; under sudo it runs as you\n"
	"      --keep-root         run the command as root even under sudo\n"
	"\n"
	"Sampling:\n"
	"  -d, --duration TIME     10, 1.5, 500ms, 2m (default: until Ctrl-C or the target's exit)\n"
	"  -F, --freq HZ           samples a second on each CPU (default: 99)\n"
	"      --mode MODE         cpu (the default); off-cpu, for time spent waiting; or wall, for both\n"
	"      --min-wait TIME     leave out shorter waits\n"
	"  -e, --event NAME        in place of CPU time: page-faults, major-faults, context-switches,\n"
	"                          cycles, instructions, cache-misses or branch-misses\n"
	"      --period COUNT      with -e, take a sample for each COUNT events\n" CAPTURE_HELP
	"      --unwind METHOD     the first choice: auto, fp, dwarf or sframe\n"
	"\n"
	"Names:\n"
	"      --lines             add the file and line to each frame\n"
	"      --no-inline         leave out inlined calls\n"
	"      --no-runtimes       read no Python, Java or JavaScript frames\n"
	"      --debug-dir DIR     look for debug files here too; may be repeated\n"
	"      --debuginfod        download debug files from DEBUGINFOD_URLS\n"
	"\n"
	"Output (default: standard output if it is redirected and no command is run,\n"
	"otherwise cairn.folded):\n" VIEW_HELP
	"      --group-by WHAT     add a root frame for each unit, container, pod, cgroup,\n"
	"                          pid or command\n"
	"      --stats FILE        write the summary as JSON\n"
	"\n" TABLE_HELP "\n"
	"Examples:\n"
	"  sudo cairn record -p \"$(pidof redis-server)\" -d 10 -o redis.html\n"
	"  cairn record -e page-faults -o faults.svg -- ./app\n"
	"  sudo cairn record -F 999 --lines -o app.folded -- ./app --size 100\n"
	"  sudo cairn record --group-by command -o build.folded.zst -- make -j8\n"
	"  sudo cairn record -p \"$(pidof mysqld)\" -d 30 --mode off-cpu --min-wait 50ms -o waits.txt\n"
	"  sudo cairn record --unit nginx -d 2m -o nginx.html -o nginx.pb.gz\n";

enum {
	OPTION_KEEP_ROOT = FIRST_OWN_OPTION,
	OPTION_MIN_WAIT,
	OPTION_PERIOD,
	OPTION_CAPTURE,
	OPTION_UNWIND,
	OPTION_NO_INLINE,
	OPTION_NO_RUNTIMES,
	OPTION_DEBUG_DIR,
	OPTION_DEBUGINFOD,
	OPTION_STATS,
};

static const struct option long_options[] = {
	{ "help", no_argument, NULL, 'h' },
	{ "all", no_argument, NULL, 'a' },
	{ "keep-root", no_argument, NULL, OPTION_KEEP_ROOT },
	{ "duration", required_argument, NULL, 'd' },
	{ "freq", required_argument, NULL, 'F' },
	{ "mode", required_argument, NULL, OPTION_MODE },
	{ "min-wait", required_argument, NULL, OPTION_MIN_WAIT },
	{ "event", required_argument, NULL, 'e' },
	{ "period", required_argument, NULL, OPTION_PERIOD },
	{ "capture", required_argument, NULL, OPTION_CAPTURE },
	{ "unwind", required_argument, NULL, OPTION_UNWIND },
	{ "lines", no_argument, NULL, OPTION_LINES },
	{ "no-inline", no_argument, NULL, OPTION_NO_INLINE },
	{ "no-runtimes", no_argument, NULL, OPTION_NO_RUNTIMES },
	{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR },
	{ "debuginfod", no_argument, NULL, OPTION_DEBUGINFOD },
	{ "stats", required_argument, NULL, OPTION_STATS },
	TARGET_OPTIONS,
	VIEW_OPTIONS,
	{ 0 },
};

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

static int set_option(void *context, int option, const char *value, struct error *err)
{
	struct record_options *options = context;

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
	case OPTION_STATS:
		options->stats_path = value;
		return 0;
	default:
		if (target_options_set(&options->target, option, value, err) < 0)
			return -EINVAL;
		return view_options_set(&options->output, option, value, err);
	}
}

static int check_target(const struct record_options *options, struct error *err)
{
	unsigned count = target_options_count(&options->target) + options->all;

	if (count == 0 && !options->command)
		return error_set(
			err, -EINVAL,
			"nothing to record; give -p PID, --unit NAME, --container NAME, --pod POD, --cgroup PATH, -a, or -- COMMAND");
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

static int check_outputs(const struct record_options *options, struct error *err)
{
	for (size_t i = 0; options->stats_path && i < options->output.outputs.count; i++)
		if (strcmp(options->output.outputs.items[i], options->stats_path) == 0)
			return error_set(err, -EINVAL,
					 "-o and --stats both name '%s'; give each its own",
					 options->stats_path);
	if (options->min_wait_ns && options->output.mode == MODE_CPU)
		return error_set(err, -EINVAL,
				 "--min-wait is about waits; add --mode off-cpu or --mode wall");
	return view_options_check(&options->output, false, err);
}

static int settle_event(struct record_options *options, struct error *err)
{
	struct sampled_event *event = &options->event;

	if (!event->kind && event->period)
		return error_set(err, -EINVAL,
				 "--period counts events; add -e, or set the rate with -F");
	if (!event->kind)
		return 0;
	if (options->output.mode != MODE_CPU)
		return error_set(err, -EINVAL,
				 "-e counts events, and --mode measures time; give only one");
	if (!event->period)
		event->period = event->kind->usual_period;
	options->output.view.weight_per_count = 1;
	return 0;
}

int record_options_read(struct record_options *options, int argc, char **argv)
{
	static const struct command_syntax syntax = { "record",	    help,	   "p:ad:e:F:o:",
						      long_options, OPERANDS_LAST, set_option };
	struct error err;

	*options = (struct record_options){ .rate_hz = DEFAULT_RATE_HZ,
					    .output.has_spare_table = true,
					    .pipeline.naming.inlines = true };
	int status = options_read(&syntax, argc, argv, options);
	if (status != OPTIONS_READ)
		return status;

	options->command = optind < argc ? argv + optind : NULL;
	unsigned needs = view_options_needs(&options->output);
	options->pipeline.view = needs & NEEDS_TASKS ? NULL : &options->output.view;
	options->pipeline.naming.lines = needs & NEEDS_LINES;
	options->pipeline.tick_ms = needs & NEEDS_TICKS ? TICK_MS : 0;
	options->pipeline.origin_ms = clock_ms(CLOCK_REALTIME) / MS_PER_SECOND * MS_PER_SECOND;
	if (check_target(options, &err) < 0 || check_outputs(options, &err) < 0 ||
	    settle_event(options, &err) < 0)
		return usage_error(&err);
	return OPTIONS_READ;
}

void record_options_deinit(struct record_options *options)
{
	vector_deinit(&options->target.pids);
	view_options_deinit(&options->output);
	vector_deinit(&options->pipeline.naming.debug_directories.paths);
}

#include "commands/record/options.h"

#include <math.h>

#include "base/error.h"

#define USUAL_MAX_SLOWDOWN 1.0

static const char help[] =
	"Usage: cairn record [OPTION]... TARGET\n"
	"\n"
	"Sample where CPU time goes, and write folded stacks for a flame graph.\n"
	"\n" SAMPLING_HELP "      --debuginfod        download debug files from DEBUGINFOD_URLS\n"
	"\n"
	"What is leaking:\n"
	"      --mode heap         the stacks that allocated the bytes that are still live at the end\n"
	"      --period BYTES      sample once in this many (default: 16384, or more if they come fast)\n"
	"      --max-slowdown SHARE\n"
	"                          stop if the target needs this much more CPU time (default: 100%);\n"
	"                          or none\n" ALLOCATED_HELP "\n"
	"Who holds the lock:\n"
	"      --wakers            with --mode off-cpu or wall, add the thread and stack that ended\n"
	"                          each wait\n"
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
	"  sudo cairn record -p \"$(pidof memcached)\" -d 1m --mode heap -o leaks.html\n"
	"  sudo cairn record --unit nginx -d 2m -o nginx.html -o nginx.pb.gz\n";

enum {
	OPTION_STATS = FIRST_OPTION_AFTER_SAMPLING,
	OPTION_WAKERS,
	OPTION_MAX_SLOWDOWN,
};

static const struct option long_options[] = {
	{ "help", no_argument, NULL, 'h' },
	{ "stats", required_argument, NULL, OPTION_STATS },
	{ "wakers", no_argument, NULL, OPTION_WAKERS },
	{ "allocated", no_argument, NULL, OPTION_ALLOCATED },
	{ "max-slowdown", required_argument, NULL, OPTION_MAX_SLOWDOWN },
	SAMPLING_OPTIONS,
	VIEW_OPTIONS,
	{ 0 },
};

static int set_max_slowdown(struct record_options *options, const char *text, struct error *err)
{
	options->has_max_slowdown = true;
	options->max_slowdown = INFINITY;
	return strcasecmp(text, "none") == 0 ?
		       0 :
		       option_percentage("--max-slowdown", text, "300%, or else none",
					 &options->max_slowdown, err);
}

static int check_heap(const struct record_options *options, struct error *err)
{
	if (options->output.mode == MODE_HEAP)
		return options->sampled.all ?
			       error_set(
				       err, -EINVAL,
				       "--mode heap slows each process that it probes; name some with -p, --unit, --container, --pod or --cgroup in place of -a") :
			       0;
	if (options->has_max_slowdown || options->output.shows_allocated)
		return error_set(err, -EINVAL, "%s is about the heap; add --mode heap",
				 options->has_max_slowdown ? "--max-slowdown" : "--allocated");
	return 0;
}

static int set_option(void *context, int option, const char *value, struct error *err)
{
	struct record_options *options = context;

	options->sampled.wakers |= option == OPTION_WAKERS;
	if (option == OPTION_MAX_SLOWDOWN)
		return set_max_slowdown(options, value, err);
	if (option == OPTION_STATS)
		options->stats_path = value;
	if (sampling_options_set(&options->sampled, option, value, err) < 0)
		return -EINVAL;
	return view_options_set(&options->output, option, value, err);
}

static int check_outputs(const struct record_options *options, struct error *err)
{
	for (size_t i = 0; options->stats_path && i < options->output.outputs.count; i++)
		if (strcmp(options->output.outputs.items[i], options->stats_path) == 0)
			return error_set(err, -EINVAL,
					 "-o and --stats both name '%s'; give each its own",
					 options->stats_path);
	return view_options_check(&options->output, false, err);
}

int record_options_read(struct record_options *options, int argc, char **argv)
{
	static const struct command_syntax syntax = {
		"record", help, SAMPLING_LETTERS "o:", long_options, OPERANDS_LAST, set_option
	};
	struct error err;

	*options =
		(struct record_options){ .output = { .offers_heap = true, .has_spare_table = true },
					 .max_slowdown = USUAL_MAX_SLOWDOWN };
	sampling_options_init(&options->sampled);
	int status = options_read(&syntax, argc, argv, options);
	if (status != OPTIONS_READ)
		return status;

	options->sampled.command = optind < argc ? argv + optind : NULL;
	unsigned needs = view_options_needs(&options->output);
	options->sampled.pipeline.view = needs & NEEDS_TASKS ? NULL : &options->output.view;
	options->sampled.pipeline.naming.lines = needs & NEEDS_LINES;
	options->sampled.pipeline.tick_ms = needs & NEEDS_TICKS ? TIMELINE_TICK_MS : 0;
	if (sampling_options_settle(&options->sampled, &options->output, "record", &err) < 0 ||
	    check_heap(options, &err) < 0 || check_outputs(options, &err) < 0)
		return usage_error(&err);
	return OPTIONS_READ;
}

void record_options_deinit(struct record_options *options)
{
	sampling_options_deinit(&options->sampled);
	view_options_deinit(&options->output);
}

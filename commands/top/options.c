#include "commands/top/options.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/values.h"
#include "commands/top/window.h"

/* top may run for days, and what libdw reads has no limit of its own. */
#define USUAL_WORKER_BYTES (UINT64_C(1) << 30)

enum {
	USUAL_WINDOW_SECONDS = 5
};

static const char help[] =
	"Usage: cairn top [OPTION]... TARGET\n"
	"\n"
	"Show what is hot now, refreshed each second; press h for the keys. Without a terminal,\n"
	"print each second's tables.\n"
	"\n" SAMPLING_HELP "\n"
	"What is shown:\n"
	"      --window TIME       add up the last TIME, from 1s to 60s (default: 5s on the screen)\n"
	"      --group-by WHAT     start from each unit, container, pod, cgroup or command, not PID\n"
	"      --by WHAT           a row for each function (the default), binary, file or line\n"
	"      --sort TIME         by self time (the default), or by total, with the callees\n"
	"      --limit N           the most rows in each list, or all\n"
	"      --tree              show the calls as a tree, from the roots down\n"
	"      --callers REGEX     show who calls the functions that match\n"
	"      --focus REGEX       keep only the stacks with a frame that matches\n"
	"      --ignore REGEX      leave out the stacks with a frame that matches\n"
	"      --thread NAME       keep only threads of this name\n"
	"      --threads           put the thread's name after the process's\n"
	"      --no-kernel         leave out kernel frames\n"
	"      --language-only     leave out native frames where a stack has a language's own\n"
	"      --format NAME       text or json: print tables, even at a terminal\n"
	"\n"
	"Examples:\n"
	"  sudo cairn top -a\n"
	"  sudo cairn top -p \"$(pidof redis-server)\" --mode wall\n"
	"  sudo cairn top --unit nginx -d 1m --limit 10 > hot.txt\n";

enum {
	OPTION_WINDOW = FIRST_OPTION_AFTER_SAMPLING
};

static const struct option long_options[] = {
	{ "help", no_argument, NULL, 'h' },
	{ "window", required_argument, NULL, OPTION_WINDOW },
	SAMPLING_OPTIONS,
	VIEW_OPTIONS,
	{ 0 },
};

static int parse_window(const char *text, unsigned *out_seconds, struct error *err)
{
	uint64_t time_ns;

	if (!parse_duration(text, &time_ns) || time_ns % NS_PER_SECOND ||
	    time_ns > MAX_WINDOW_SECONDS * NS_PER_SECOND)
		return error_set(
			err, -EINVAL,
			"--window takes whole seconds from 1 to %d, not '%s'; for longer, use cairn record",
			MAX_WINDOW_SECONDS, text);
	*out_seconds = time_ns / NS_PER_SECOND;
	return 0;
}

/* Returns why one of record's options is of no use here; NULL if it is of use. */
static const char *refusal_of(int option)
{
	switch (option) {
	case 'o':
		return "top takes no -o; press w to save what is on the screen, redirect its tables, or use cairn record";
	case OPTION_SOURCE:
		return "top shows no source; use --by line, or cairn record --source";
	case OPTION_DEBUGINFOD:
		return "a download would hold up top; press w to save a .pb.gz, and give that to cairn report --debuginfod";
	default:
		return NULL;
	}
}

static int set_option(void *context, int option, const char *value, struct error *err)
{
	struct top_options *options = context;

	if (refusal_of(option))
		return error_set(err, -EINVAL, "%s", refusal_of(option));
	if (option == OPTION_WINDOW)
		return parse_window(value, &options->window_seconds, err);
	if (option == OPTION_FORMAT && strcmp(value, "text") != 0 && strcmp(value, "json") != 0)
		return error_set(
			err, -EINVAL,
			"top's --format takes text or json, not '%s'; press w to save another, or use cairn record",
			value);
	if (sampling_options_set(&options->sampled, option, value, err) < 0)
		return -EINVAL;
	return view_options_set(&options->output, option, value, err);
}

static bool has_data_limit(void)
{
	struct rlimit given;

	return getrlimit(RLIMIT_DATA, &given) == 0 && given.rlim_cur != RLIM_INFINITY;
}

int top_options_read(struct top_options *options, int argc, char **argv)
{
	static const struct command_syntax syntax = {
		"top", help, SAMPLING_LETTERS "o:", long_options, OPERANDS_LAST, set_option
	};
	struct pipeline_options *pipeline = &options->sampled.pipeline;
	struct error err;

	*options = (struct top_options){ 0 };
	sampling_options_init(&options->sampled);
	int status = options_read(&syntax, argc, argv, options);
	if (status != OPTIONS_READ)
		return status;

	options->sampled.command = optind < argc ? argv + optind : NULL;
	/* A key can ask for lines at any time, and a saved page has a timeline. */
	pipeline->naming.lines = true;
	/* A wait that goes on is added a second at a time, so it has no place on a finer line. */
	pipeline->tick_ms = options->output.mode == MODE_CPU ? TIMELINE_TICK_MS : 0;
	pipeline->max_memory_bytes = has_data_limit() ? 0 : USUAL_WORKER_BYTES;
	if (sampling_options_settle(&options->sampled, &options->output, "watch", &err) < 0)
		return usage_error(&err);
	return OPTIONS_READ;
}

void top_options_deinit(struct top_options *options)
{
	sampling_options_deinit(&options->sampled);
	view_options_deinit(&options->output);
}

static enum level first_level(const struct top_options *options)
{
	const struct view *view = &options->output.view;
	bool names_one_program =
		options->sampled.command || options->sampled.target.pids.count == 1;

	if (view->table.callers)
		return LEVEL_CALLERS;
	if (view->table.tree)
		return LEVEL_TREE;
	if (view->table.by != BY_FUNCTION || (names_one_program && !view->grouping))
		return LEVEL_FUNCTIONS;
	return LEVEL_PROCESSES;
}

struct outlook top_options_outlook(const struct top_options *options)
{
	const struct view *view = &options->output.view;

	return (struct outlook){ .place.level = first_level(options),
				 .by = view->table.by,
				 .sort = view->table.sort,
				 .no_kernel = view->no_kernel,
				 .language_only = view->language_only,
				 .seconds = options->window_seconds ?: USUAL_WINDOW_SECONDS };
}

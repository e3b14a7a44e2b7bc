#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "base/exit_status.h"
#include "base/log.h"
#include "base/scoped.h"
#include "commands/report/files.h"
#include "commands/shared/entry_points.h"

static const char help[] =
	"Usage: cairn report FILE... [OPTION]...\n"
	"\n"
	"Show, convert or compare profiles: pprof or folded stacks from any tool, or the text of\n"
	"perf script. Several files are added up. - is standard input.\n"
	"\n"
	"Comparing:\n"
	"      --baseline FILE...  show what changed since this profile; of several runs, their\n"
	"                          spread is the noise\n" NORMALIZE_HELP "\n"
	"Output (default: a table on a terminal, otherwise folded stacks):\n" VIEW_HELP
	"      --group-by WHAT     add a root frame for each unit, container, pod, cgroup or pid\n"
	"      --lines             add the file and line to each frame\n" ALLOCATED_HELP
	"\n" TABLE_HELP "\n" DEBUG_SOURCE_HELP "\n"
	"Examples:\n"
	"  cairn report cairn.folded -o cairn.html\n"
	"  cairn report app.pb.gz --focus 'parse|lex' --ignore malloc\n"
	"  cairn report app.pb.gz --callers '^malloc$' --source parse_row\n"
	"  cairn report new.pb.gz --baseline old.pb.gz -o changes.html -o changes.txt\n"
	"  cairn report new.pb.gz --baseline old*.pb.gz --fail-above 10%\n";

enum {
	OPTION_BASELINE = FIRST_OWN_OPTION
};

static const struct option long_options[] = {
	{ "help", no_argument, NULL, 'h' },
	{ "baseline", required_argument, NULL, OPTION_BASELINE },
	{ "lines", no_argument, NULL, OPTION_LINES },
	{ "allocated", no_argument, NULL, OPTION_ALLOCATED },
	VIEW_OPTIONS,
	COMPARE_OPTIONS,
	DEBUG_SOURCE_OPTIONS,
	{ 0 },
};

struct reporting {
	struct profile_files files;
	/* What the command line has had so far. */
	bool new_side_is_first;
	bool last_was_baseline;
	struct debug_sources debug_sources;
	struct presenter presenter;
};

static void reporting_release(struct reporting *reporting)
{
	presenter_deinit(&reporting->presenter);
	debug_sources_deinit(&reporting->debug_sources);
	profile_files_deinit(&reporting->files);
}

/* The shell makes several words of `--baseline old*.pb.gz`, and none may pass for a new run. */
static int add_operand(struct reporting *reporting, const char *path, bool follows_baseline,
		       struct error *err)
{
	struct profile_files *files = &reporting->files;

	if (!files->paths[SIDE_BASELINE].count || !files->paths[SIDE_NEW].count)
		return profile_files_add(files, SIDE_NEW, path, err);
	if (!follows_baseline || !reporting->new_side_is_first)
		return error_set(
			err, -EINVAL,
			"'%s' could belong to either side; give the new files first, and then --baseline with the old ones",
			path);
	reporting->last_was_baseline = true;
	return profile_files_add(files, SIDE_BASELINE, path, err);
}

static int set_option(void *context, int option, const char *value, struct error *err)
{
	struct reporting *reporting = context;
	struct profile_files *files = &reporting->files;
	bool follows_baseline = reporting->last_was_baseline;

	reporting->last_was_baseline = option == OPTION_BASELINE;
	if (option == OPTION_BASELINE && !value[0])
		return error_set(err, -EINVAL, "--baseline takes a profile's file");
	if (option == OPTION_BASELINE) {
		reporting->new_side_is_first |=
			!files->paths[SIDE_BASELINE].count && files->paths[SIDE_NEW].count;
		return profile_files_add(files, SIDE_BASELINE, value, err);
	}
	if (option == OPTION_OPERAND)
		return add_operand(reporting, value, follows_baseline, err);

	int rc = debug_sources_set(&reporting->debug_sources, option, value, err);
	return rc < 0 ? rc : view_options_set(&reporting->presenter.options, option, value, err);
}

/* Folded text with two counts turns out to be a comparison only once it is read. */
static int check_options(const struct reporting *reporting, struct error *err)
{
	const struct view_options *options = &reporting->presenter.options;
	const struct profile_files *files = &reporting->files;
	bool may_compare = files->paths[SIDE_NEW].count == 1 && options->has_threshold;

	if (!files->paths[SIDE_NEW].count)
		return error_set(err, -EINVAL,
				 "no profile was given; try cairn report cairn.folded");
	return view_options_check(options, files->paths[SIDE_BASELINE].count || may_compare, err);
}

static void write_side(const struct profile_files *files, enum side side, FILE *title)
{
	size_t others = files->paths[side].count - 1;

	fputs(basename(files->paths[side].items[0]), title);
	if (others)
		fprintf(title, " and %zu other%s", others, plural(others));
}

static const char *title_of(const struct profile_files *files, char *out, size_t size)
{
	SCOPED(stream) FILE *title = fmemopen(memset(out, 0, size), size - 1, "w");

	if (title)
		write_side(files, SIDE_NEW, title);
	if (title && files->paths[SIDE_BASELINE].count) {
		fputs(" against ", title);
		write_side(files, SIDE_BASELINE, title);
	}
	return out;
}

int report_main(int argc, char **argv)
{
	static const struct command_syntax syntax = {
		"report", help, "o:", long_options, OPERANDS_ANYWHERE, set_option
	};
	SCOPED(reporting) struct reporting reporting = { 0 };
	const struct view_options *options = &reporting.presenter.options;
	struct profile_files *files = &reporting.files;
	struct error err;
	char title[512];

	int status = options_read(&syntax, argc, argv, &reporting);
	if (status != OPTIONS_READ)
		return status;
	if (check_options(&reporting, &err) < 0)
		return usage_error(&err);

	int rc = debug_sources_prepare(&reporting.debug_sources, &err);
	if (rc == 0)
		rc = presenter_open(&reporting.presenter, &err);
	if (rc == 0)
		rc = profile_files_read(files, options, &reporting.debug_sources, &err);
	if (rc < 0) {
		log_line("%s", err.text);
		return EXIT_FAILED;
	}
	if (view_options_check(options, files->shown.count > 1, &err) < 0)
		return usage_error(&err);
	return presenter_present(&reporting.presenter, title_of(files, title, sizeof(title)),
				 files->shown.items, files->shown.count);
}

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/exit_status.h"
#include "base/log.h"
#include "base/scoped.h"
#include "commands/report/unnamed_advice.h"
#include "commands/shared/entry_points.h"
#include "commands/shared/late_names.h"
#include "commands/shared/presenting.h"
#include "commands/shared/verdicts.h"
#include "output/input.h"

static const char help[] =
	"Usage: cairn report FILE [OPTION]...\n"
	"\n"
	"Show, convert or compare profiles: pprof or folded stacks from any tool, or the text of\n"
	"perf script. - is standard input.\n"
	"\n"
	"Comparing:\n"
	"      --baseline FILE     show what changed since this profile\n" NORMALIZE_HELP "\n"
	"Output (default: a table on a terminal, otherwise folded stacks):\n" VIEW_HELP
	"      --group-by WHAT     add a root frame for each unit, container, pod, cgroup or pid\n"
	"      --lines             add the file and line to each frame\n"
	"\n" DEBUG_SOURCE_HELP "\n"
	"Examples:\n"
	"  cairn report cairn.folded -o cairn.html\n"
	"  cairn report app.pb.gz --focus 'parse|lex' --ignore malloc\n"
	"  cairn report new.pb.gz --baseline old.pb.gz -o changes.html -o changes.txt\n";

enum {
	OPTION_BASELINE = FIRST_OWN_OPTION
};

static const struct option long_options[] = {
	{ "help", no_argument, NULL, 'h' },
	{ "baseline", required_argument, NULL, OPTION_BASELINE },
	{ "normalize", required_argument, NULL, OPTION_NORMALIZE },
	{ "lines", no_argument, NULL, OPTION_LINES },
	VIEW_OPTIONS,
	DEBUG_SOURCE_OPTIONS,
	{ 0 },
};

struct reporting {
	const char *paths[SIDE_COUNT];
	struct profile profiles[SIDE_COUNT];
	bool compares;
	struct debug_sources debug_sources;
	struct presenter presenter;
};

static void reporting_release(struct reporting *reporting)
{
	presenter_deinit(&reporting->presenter);
	debug_sources_deinit(&reporting->debug_sources);
	for (size_t side = 0; side < SIDE_COUNT; side++)
		profile_deinit(&reporting->profiles[side]);
}

static int set_option(void *context, int option, const char *value, struct error *err)
{
	struct reporting *reporting = context;

	if (option == OPTION_OPERAND && reporting->paths[SIDE_NEW])
		return error_set(
			err, -EINVAL,
			"'%s' is a second profile; to compare, put --baseline before the older one",
			value);
	if (option == OPTION_OPERAND)
		reporting->paths[SIDE_NEW] = value;
	if (option == OPTION_BASELINE)
		return option_set_once(&reporting->paths[SIDE_BASELINE], value,
				       "--baseline takes one profile", err);

	int rc = debug_sources_set(&reporting->debug_sources, option, value, err);
	return rc < 0 ? rc : view_options_set(&reporting->presenter.options, option, value, err);
}

static bool is_standard_input(const char *path)
{
	return path && strcmp(path, "-") == 0;
}

static int check_usage(const struct reporting *reporting, struct error *err)
{
	const char *const *paths = reporting->paths;

	if (is_standard_input(paths[SIDE_NEW]) && is_standard_input(paths[SIDE_BASELINE]))
		return error_set(
			err, -EINVAL,
			"standard input holds only one profile; name a file for the other");
	return view_options_check(&reporting->presenter.options, paths[SIDE_BASELINE], err);
}

static void log_contents(const char *path, const struct profile *profile)
{
	uint64_t verdicts[PROFILE_VERDICT_COUNT], all = profile_count_verdicts(profile, verdicts);

	if (!all)
		log_line("%s holds no samples", path);
	else if (verdicts[PROFILE_INCOMPLETE])
		log_line("%s: %" PRIu64 " %s, of which %.1f%% are marked incomplete", path, all,
			 profile_count_unit(profile),
			 honest_percent(verdicts[PROFILE_INCOMPLETE], all));
	else
		log_line("%s: %" PRIu64 " %s", path, all, profile_count_unit(profile));
	/* They hold what the stacks cannot tell, such as how many samples were lost. */
	for (size_t i = 0; i < profile->comments.count; i++)
		log_line("  %s", profile_string(profile, profile->comments.items[i]));
}

static void log_file(const char *path, const struct input_file *file)
{
	if (file->has_baseline)
		log_line("%s has two counts on every line, so it is shown as a comparison", path);
	else
		log_contents(path, file->profile);
	if (file->may_have_baseline)
		log_line(
			"warning: the one line of %s ends in two numbers, and the first was taken for part of a name",
			path);
	if (file->has_fractions)
		log_line(
			"warning: %s has counts with fractions, and each was rounded; if they are small, multiply them first",
			path);
}

static int read_profile(const char *path, const struct view *view, struct input_file *file,
			struct error *err)
{
	const struct profile *profile = file->profile;
	SCOPED(fd)
	int fd = is_standard_input(path) ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_from_errno(err, "cannot read '%s'", path);

	file->path = path;

	int rc = input_read(fd, file, err);
	if (rc < 0)
		return error_wrap(err, rc, "cannot read '%s'", path);
	if (view->grouping && profile->tasks.count &&
	    !profile_task(profile, 1)->labels[LABEL_PROCESS])
		return error_set(
			err, -EINVAL,
			"'%s' does not tell its processes apart; give --group-by when recording, or record to .pb.gz",
			path);
	return 0;
}

/* Names come first, as they outdate some of the comments that a file's account repeats. */
static int name_and_log(struct reporting *reporting, const struct input_file *old,
			const struct input_file *new, struct error *err)
{
	const char *const *paths = reporting->paths;
	struct late_input inputs[] = { { new->profile, new->format, paths[SIDE_NEW] },
				       { old->profile, old->format, paths[SIDE_BASELINE] } };
	SCOPED(heap) char *account = NULL;
	int rc = late_names_apply(&reporting->debug_sources, NULL, inputs,
				  paths[SIDE_BASELINE] ? 2 : 1, &account, err);

	if (rc < 0)
		return rc;
	if (paths[SIDE_BASELINE])
		log_file(paths[SIDE_BASELINE], old);
	log_file(paths[SIDE_NEW], new);
	if (account)
		log_lines(account);
	unnamed_advice_log(new->profile, &reporting->debug_sources,
			   &reporting->presenter.options.view);
	return 0;
}

static int read_profiles(struct reporting *reporting, struct error *err)
{
	const struct view_options *options = &reporting->presenter.options;
	const char *const *paths = reporting->paths;
	struct input_file old = { .profile = &reporting->profiles[SIDE_BASELINE] };
	struct input_file new = { .profile = &reporting->profiles[SIDE_NEW],
				  .baseline = paths[SIDE_BASELINE] ? NULL : old.profile };
	int rc = 0;

	profile_init(old.profile);
	profile_init(new.profile);
	if (paths[SIDE_BASELINE])
		rc = read_profile(paths[SIDE_BASELINE], &options->view, &old, err);
	if (rc == 0)
		rc = read_profile(paths[SIDE_NEW], &options->view, &new, err);
	if (rc == 0)
		rc = name_and_log(reporting, &old, &new, err);
	if (rc < 0)
		return rc;

	reporting->compares = paths[SIDE_BASELINE] || new.has_baseline;
	if (new.has_baseline && view_options_check(options, true, NULL) < 0)
		return error_set(
			err, -EINVAL,
			"pprof cannot hold both counts; write .html, .svg or .txt, or " TAKE_NEWER_COUNTS);
	return 0;
}

int report_main(int argc, char **argv)
{
	static const struct command_syntax syntax = {
		"report", help, "o:", long_options, OPERANDS_ANYWHERE, set_option
	};
	SCOPED(reporting) struct reporting reporting = { 0 };
	const char *const *paths = reporting.paths;
	struct error err;

	int status = options_read(&syntax, argc, argv, &reporting);
	if (status != OPTIONS_READ)
		return status;
	if (!paths[SIDE_NEW])
		error_set(&err, 0, "no profile was given; try cairn report cairn.folded");
	if (!paths[SIDE_NEW] || check_usage(&reporting, &err) < 0)
		return usage_error(&err);

	char title[512];
	snprintf(title, sizeof(title), "%s%s%s", basename(paths[SIDE_NEW]),
		 paths[SIDE_BASELINE] ? " against " : "",
		 paths[SIDE_BASELINE] ? basename(paths[SIDE_BASELINE]) : "");

	int rc = debug_sources_prepare(&reporting.debug_sources, &err);
	if (rc == 0)
		rc = presenter_open(&reporting.presenter, &err);
	if (rc == 0)
		rc = read_profiles(&reporting, &err);
	if (rc < 0) {
		log_line("%s", err.text);
		return EXIT_FAILED;
	}

	struct profile *profiles[] = {
		[SIDE_BASELINE] = reporting.compares ? &reporting.profiles[SIDE_BASELINE] : NULL,
		[SIDE_NEW] = &reporting.profiles[SIDE_NEW],
	};
	return presenter_present(&reporting.presenter, title, profiles,
				 (uint64_t[SIDE_COUNT]){ 0 }) ?
		       EXIT_DONE :
		       EXIT_FAILED;
}

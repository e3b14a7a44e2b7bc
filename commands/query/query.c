#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "base/exit_status.h"
#include "base/log.h"
#include "base/scoped.h"
#include "commands/query/decoder.h"
#include "commands/query/excerpt.h"
#include "commands/query/heap.h"
#include "commands/query/timeline.h"
#include "commands/shared/advice.h"
#include "commands/shared/entry_points.h"
#include "commands/shared/late_names.h"
#include "commands/shared/presenting.h"
#include "daemon/host/cgroup_tree.h"
#include "output/zstd_stream.h"

static const char help[] =
	"Usage: cairn query [OPTION]...\n"
	"\n"
	"Make a profile from the history that the daemon keeps.\n"
	"\n"
	"Time:\n"
	"      --since WHEN        15m, '15 min ago', 14:05, '2026-12-25 14:05', 'yesterday 23:50',\n"
	"                          RFC 3339, @SECONDS (default: 15 minutes before the end)\n"
	"      --until WHEN        the same, or now (the default)\n"
	"\n"
	"Filters, of which a sample must pass all:\n"
	"  -p, --pid PID[,PID]     these processes\n"
	"      --mode MODE         cpu (the default), off-cpu or wall; those need waits = yes\n"
	"      --comm NAME         processes of this name\n"
	"      --unit NAME         a systemd unit or slice\n"
	"      --container NAME    a container, by its name or the start of its ID\n"
	"      --pod POD           a Kubernetes pod: NAME, NAMESPACE/NAME or its UID\n"
	"      --cgroup PATH       a cgroup, and those below it\n"
	"\n"
	"Comparing:\n"
	"      --baseline-since WHEN\n"
	"                          show what changed since the range that begins then\n"
	"      --baseline-until WHEN\n"
	"                          its end (default: it is as long as the other range)\n" NORMALIZE_HELP
	"\n"
	"Output (default: a table on a terminal, otherwise folded stacks):\n" VIEW_HELP
	"      --group-by WHAT     add a root frame for each unit, container, pod, cgroup or pid\n"
	"      --timeline          show the cores in use over time, and the top consumer\n"
	"      --store DIR         where the history is (default: " DEFAULT_STORE ")\n"
	"\n" TABLE_HELP "\n" DEBUG_SOURCE_HELP "\n"
	"Examples:\n"
	"  sudo cairn query --since 'yesterday 22:00' --until 06:00 --timeline --group-by unit\n"
	"  sudo cairn query --since 03:10 --until 03:15 --unit postgresql -o night.html\n"
	"  sudo cairn query --since 1h --baseline-since 25h --unit nginx -o changes.html\n";

enum {
	OPTION_SINCE = FIRST_OWN_OPTION,
	OPTION_UNTIL,
	OPTION_BASELINE_SINCE,
	OPTION_BASELINE_UNTIL,
	OPTION_COMM,
	OPTION_TIMELINE,
};

static const struct option long_options[] = {
	{ "help", no_argument, NULL, 'h' },
	{ "store", required_argument, NULL, OPTION_STORE },
	{ "since", required_argument, NULL, OPTION_SINCE },
	{ "until", required_argument, NULL, OPTION_UNTIL },
	{ "baseline-since", required_argument, NULL, OPTION_BASELINE_SINCE },
	{ "baseline-until", required_argument, NULL, OPTION_BASELINE_UNTIL },
	{ "mode", required_argument, NULL, OPTION_MODE },
	{ "comm", required_argument, NULL, OPTION_COMM },
	{ "timeline", no_argument, NULL, OPTION_TIMELINE },
	TARGET_OPTIONS,
	VIEW_OPTIONS,
	COMPARE_OPTIONS,
	DEBUG_SOURCE_OPTIONS,
	{ 0 },
};

struct query {
	const char *since[SIDE_COUNT];
	const char *until[SIDE_COUNT];
	bool wants_timeline;
	struct debug_sources debug_sources;
	struct presenter presenter;
	struct history_reader reader;
	struct excerpt excerpts[SIDE_COUNT];
};

static void query_release(struct query *query)
{
	presenter_deinit(&query->presenter);
	debug_sources_deinit(&query->debug_sources);
	history_reader_deinit(&query->reader);
	for (size_t side = 0; side < SIDE_COUNT; side++)
		profile_deinit(&query->excerpts[side].profile);
}

static int set_option(void *context, int option, const char *value, struct error *err)
{
	struct query *query = context;

	if (option == OPTION_STORE)
		query->reader.path = value;
	if (option == OPTION_SINCE || option == OPTION_BASELINE_SINCE)
		query->since[option == OPTION_SINCE ? SIDE_NEW : SIDE_BASELINE] = value;
	if (option == OPTION_UNTIL || option == OPTION_BASELINE_UNTIL)
		query->until[option == OPTION_UNTIL ? SIDE_NEW : SIDE_BASELINE] = value;
	if (option == OPTION_COMM)
		query->reader.filter.process_name = value;
	query->wants_timeline |= option == OPTION_TIMELINE;

	int rc = target_options_set(&query->reader.filter.target, option, value, err);
	if (rc == 0)
		rc = debug_sources_set(&query->debug_sources, option, value, err);
	return rc < 0 ? rc : view_options_set(&query->presenter.options, option, value, err);
}

static bool compares(const struct query *query)
{
	return query->since[SIDE_BASELINE] || query->until[SIDE_BASELINE];
}

static int resolve_ranges(struct query *query, struct error *err)
{
	struct time_range *new = &query->excerpts[SIDE_NEW].range,
			  *old = &query->excerpts[SIDE_BASELINE].range;
	int rc = time_range_parse(query->since[SIDE_NEW], query->until[SIDE_NEW], query->reader.now,
				  new, err);

	if (rc < 0 || !compares(query))
		return rc;
	rc = time_range_parse(query->since[SIDE_BASELINE], query->until[SIDE_BASELINE],
			      query->reader.now, old, err);
	if (rc < 0)
		return error_wrap(err, rc, "the baseline");
	if (!query->until[SIDE_BASELINE])
		old->until = old->since + (new->until - new->since);
	if (!query->since[SIDE_BASELINE])
		old->since = old->until - (new->until - new->since);
	return 0;
}

static int check_options(struct query *query, struct error *err)
{
	const struct view_options *output = &query->presenter.options;
	struct target_options *target = &query->reader.filter.target;
	int rc = view_options_check(output, compares(query), err);

	if (output->view.grouping == GROUP_BY_COMMAND)
		return error_set(
			err, -EINVAL,
			"the history keeps no command lines, as they can hold secrets; group by unit, container, pod, cgroup or pid");
	if (rc == 0 && query->wants_timeline &&
	    (!view_options_take_timeline(output) || compares(query)))
		return error_set(
			err, -EINVAL,
			"--timeline is text or JSON, of one range; leave out any other --format and the baseline, and write to a .txt or .json");
	if (rc == 0 && query->wants_timeline && (output->has_table_options || output->source))
		return error_set(
			err, -EINVAL,
			"--timeline has a row for each interval and no functions; leave out the options of tables");
	if (target->cgroup)
		target->cgroup = cgroup_tree_strip_mount(target->cgroup);
	return rc < 0 ? rc : resolve_ranges(query, err);
}

struct timeline_writing {
	const struct query *query;
	struct report report;
};

static int write_timeline(void *context, unsigned number, FILE *stream)
{
	const struct timeline_writing *writing = context;
	struct time_range held = writing->query->excerpts[SIDE_NEW].held;
	struct encoding encoding =
		view_options_encoding(&writing->query->presenter.options, number);
	FILE *text = encoding.compressed ? zstd_stream_open(stream) : stream;

	if (!text)
		return -ENOMEM;

	int rc = strcmp(encoding.format->name, "json") == 0 ?
			 timeline_write_json(&writing->report, held, text) :
			 timeline_write(&writing->report, held, text);
	return encoding.compressed ? zstd_stream_close(text, rc) : rc;
}

static int show_timeline(struct query *query)
{
	struct presenter *presenter = &query->presenter;
	struct excerpt *excerpt = &query->excerpts[SIDE_NEW];
	char note[NARROWING_NOTE_SIZE], title[WHEN_TEXT_SIZE];
	int rc = view_options_narrow(&presenter->options, &excerpt->profile, note);

	log_lines(note);
	if (rc < 0)
		return EXIT_FAILED;

	struct timeline_writing writing = { query,
					    { &excerpt->profile, &presenter->options.view,
					      .title = time_range_format(excerpt->range, title),
					      .summary = presenter_end_summary(presenter) } };
	bool is_written = destinations_write(&presenter->destinations, write_timeline, &writing);
	/* A screen of zeros has pushed the first warning out of sight. */
	if (excerpt->held.since < excerpt->held.until)
		filter_log_mismatch(&query->reader.filter);
	return is_written ? EXIT_DONE : EXIT_FAILED;
}

static int show_profiles(struct query *query)
{
	struct excerpt *old = &query->excerpts[SIDE_BASELINE], *new = &query->excerpts[SIDE_NEW];
	struct presented sides[] = { { &old->profile, .period = old->period_ns },
				     { &new->profile, .period = new->period_ns } };
	size_t first = compares(query) ? SIDE_BASELINE : SIDE_NEW;
	char title[WHEN_TEXT_SIZE];

	return presenter_present(&query->presenter, time_range_format(new->range, title),
				 &sides[first], SIDE_COUNT - first);
}

static int read_excerpts(struct query *query, struct error *err)
{
	struct view_options *output = &query->presenter.options;
	unsigned needs = view_options_needs(output);
	enum excerpt_kind kind =
		needs & NEEDS_TICKS && !compares(query) ? EXCERPT_TIMED_STACKS : EXCERPT_STACKS;
	int rc = 0;

	if (query->wants_timeline)
		kind = output->narrowing.focus || output->narrowing.ignore ?
			       EXCERPT_TIMELINE_WITH_STACKS :
			       EXCERPT_TIMELINE;
	output->view.keeps_labels = needs & NEEDS_TASKS;
	query->reader.narrowing = &output->narrowing;
	query->reader.mode = output->mode;
	query->reader.filter.view = &output->view;
	for (size_t side = compares(query) ? SIDE_BASELINE : SIDE_NEW; rc == 0 && side < SIDE_COUNT;
	     side++) {
		rc = excerpt_read(&query->excerpts[side], &query->reader, kind, err);
		if (rc == 0 && compares(query) && !query->excerpts[side].profile.spans.count)
			rc = error_set(
				err, -ENODATA,
				"that leaves nothing to compare; choose two ranges that the store holds");
	}
	return rc < 0 ? rc : filter_check_choices(&query->reader.filter, err);
}

static int name_frames(struct query *query, const struct target_access *host, struct error *err)
{
	struct late_input inputs[] = {
		{ &query->excerpts[SIDE_NEW].profile, INPUT_HISTORY, "that time" },
		{ &query->excerpts[SIDE_BASELINE].profile, INPUT_HISTORY, "the baseline" },
	};
	SCOPED(heap) char *account = NULL;
	int rc = late_names_apply(&query->debug_sources, host, inputs, compares(query) ? 2 : 1,
				  &account, err);

	if (account)
		log_lines(account);
	return rc;
}

static void log_advice(const struct query *query, const struct target_access *host)
{
	SCOPED(shortfalls)
	struct shortfalls shortfalls = { .profile = &query->excerpts[SIDE_NEW].profile,
					 .setting = debug_sources_advice(&query->debug_sources,
									 ADVISING_DAEMON),
					 .host = host };
	SCOPED(heap) char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return;
	if (shortfalls_find(&shortfalls, !query->presenter.options.view.no_kernel))
		advice_write_all(&shortfalls, stream);
	if (fclose(stream) == 0)
		log_lines(text);
}

static int read_and_show(void *context, const struct target_access *host, struct error *err)
{
	struct query *query = context;

	heap_prepare();

	int rc = read_excerpts(query, err);
	if (rc == 0)
		rc = name_frames(query, host, err);
	if (rc < 0)
		return rc;
	if (!query->wants_timeline)
		log_advice(query, host);

	query->presenter.access = host;

	int status = query->wants_timeline ? show_timeline(query) : show_profiles(query);
	return query->reader.missed_segments ? EXIT_FAILED : status;
}

int query_main(int argc, char **argv)
{
	static const struct command_syntax syntax = { "query",	    help,	   "p:o:",
						      long_options, OPERANDS_NONE, set_option };
	SCOPED(query)
	struct query query = { .reader = {
				       .path = DEFAULT_STORE, .now = time(NULL), .store.fd = -1 } };
	struct error err;

	int status = options_read(&syntax, argc, argv, &query);
	if (status != OPTIONS_READ)
		return status;
	if (check_options(&query, &err) < 0)
		return usage_error(&err);

	struct decoder_job job = { &query.reader.store,	 &query.presenter.destinations,
				   read_and_show,	 &query,
				   &query.debug_sources, query.presenter.options.source };
	status = debug_sources_prepare(&query.debug_sources, &err);
	if (status == 0)
		status = history_reader_open(&query.reader, &err);
	if (status == 0)
		status = presenter_open(&query.presenter, &err);
	if (status == 0)
		status = decoder_run(&job, &err);
	if (status < 0)
		log_line("%s", err.text);
	return status < 0 ? EXIT_FAILED : status;
}

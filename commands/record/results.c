#include "commands/record/results.h"

#include <errno.h>
#include <limits.h>

#include "base/log.h"
#include "commands/record/closing.h"
#include "commands/record/stall_guard.h"
#include "commands/record/summary.h"
#include "commands/shared/sampling.h"
#include "commands/shared/source_search.h"
#include "daemon/sandbox/questions.h"
#include "output/table/text.h"

/* Any lower number asks for the profile, as the output of that number takes it. */
enum question {
	/* One of these two comes first, and gives the profile its last form. */
	QUESTION_SUMMARY = INT_MAX - 3,
	QUESTION_SUMMARY_OF_WHOLE_RUN,
	QUESTION_STATS,
	QUESTION_CLOSING,
};

static int add_default_profile(struct results *results, const struct user *owner, struct error *err)
{
	if (!results->options->sampled.command && !isatty(STDOUT_FILENO) &&
	    results->stats.stream != stdout)
		return destinations_add(&results->profiles, "-", owner, err);
	snprintf(results->default_name, sizeof(results->default_name), "cairn%s",
		 view_options_encoding(&results->options->output, 0).format->extensions[0]);

	int rc = destinations_add(&results->profiles, results->default_name, owner, err);
	if (rc == 0)
		results->profiles.list.items[0].keeps_old = true;
	return rc;
}

int results_init(struct results *results, const struct record_options *options,
		 struct supervisor *supervisor, const struct user *owner, struct error *err)
{
	const struct view_options *output = &options->output;
	int rc = 0;

	*results = (struct results){ .options = options,
				     .supervisor = supervisor,
				     .is_root = geteuid() == 0 };
	if (options->stats_path)
		rc = destination_init(&results->stats, options->stats_path, owner, err);
	if (rc == 0 && output->outputs.count == 0)
		rc = add_default_profile(results, owner, err);
	for (size_t i = 0; rc == 0 && i < output->outputs.count; i++)
		rc = destinations_add(&results->profiles, output->outputs.items[i], owner, err);
	for (size_t i = 0; rc == 0 && results->stats.path && i < results->profiles.list.count; i++)
		if (strcmp(results->profiles.list.items[i].path ?: "", results->stats.path) == 0)
			rc = error_set(err, -EINVAL,
				       "the profile and --stats both go to '%s'; give each its own",
				       results->stats.path);
	return rc;
}

void results_deinit(struct results *results)
{
	destinations_deinit(&results->profiles);
	destination_deinit(&results->stats);
}

/* A pattern that is too costly leaves the profile whole, so it is still written. */
static int find_sources(struct results *results, struct pipeline *pipeline, FILE *text)
{
	const struct view_options *output = &results->options->output;
	SCOPED(heap) char *notes = NULL;
	struct error err;
	int rc = source_search(&results->sources, pipeline_profile(pipeline), &output->view,
			       output->source, pipeline_access(pipeline), &notes, &err);

	fprintf(text, "%s%s", rc < 0 ? err.text : notes, rc < 0 ? "\n" : "");
	return rc;
}

static int conclude(struct results *results, const struct summary *summary,
		    struct pipeline *pipeline)
{
	const struct worker_watch *watch = results->supervisor->watch;
	struct profile_span span = { pipeline_wall_ms(pipeline, watch->start_ns),
				     pipeline_wall_ms(pipeline, watch->stop_ns), summary->lost };
	struct profile *profile = pipeline_profile(pipeline);
	char note[NARROWING_NOTE_SIZE];
	size_t size;
	SCOPED(stream) FILE *text = open_memstream(&results->summary, &size);

	profile->measure =
		sampling_measure(&results->options->sampled, results->options->output.mode);
	if (results->options->output.shows_allocated)
		profile_weigh_allocated(profile);
	profile->spans.count = 0;
	results->shortfalls = (struct shortfalls){
		.profile = profile,
		.setting = { ADVISING_RECORD,
			     .samples_by_period = summary->event.period || summary->heap }
	};
	if (!text || !profile_add_span(profile, span) ||
	    !shortfalls_find(&results->shortfalls, true))
		return -ENOMEM;
	summary_write_text(summary, text);

	int rc = view_options_narrow(&results->options->output, profile, note);
	if (note[0])
		fprintf(text, "%s\n", note);
	if (rc == -E2BIG)
		fputs("so nothing is filtered out; narrow the profile with cairn report\n", text);

	int hiding_rc = view_options_hide_native(&results->options->output, profile, note);
	if (note[0])
		fprintf(text, "%s\n", note);

	int source_rc = results->options->output.source ? find_sources(results, pipeline, text) : 0;
	return hiding_rc ?: source_rc ?: rc;
}

/* The options ask for a table and no output is one, so the table follows the summary. */
static bool needs_spare_table(const struct view_options *output)
{
	return view_options_want_table(output) && !view_options_write_table(output);
}

static bool has_closing(const struct results *results)
{
	const struct view_options *output = &results->options->output;

	for (size_t i = 0; i < results->profiles.list.count; i++) {
		FILE *stream = results->profiles.list.items[i].stream;

		/* The terminal has just shown more than the closing lines would. */
		if (stream && isatty(fileno(stream)) &&
		    view_options_encoding(output, i).format->is_table)
			return false;
	}
	return needs_spare_table(output) || isatty(STDERR_FILENO);
}

/* This runs in the worker, which sees the supervisor as it was at the fork. */
int results_answer(void *context, struct pipeline *pipeline, unsigned question, FILE *stream)
{
	struct results *results = context;
	const struct view_options *output = &results->options->output;
	const struct supervisor *supervisor = results->supervisor;
	struct profile *profile = pipeline_profile(pipeline);
	struct summary summary = {
		.profile = profile,
		.tally = pipeline_tally(pipeline),
		.shortfalls = &results->shortfalls,
		.is_root = results->is_root,
		.lost = supervisor->sampler->losses->all + pipeline_tally(pipeline)->counts.lost,
		.elapsed_ns = supervisor->watch->stop_ns - supervisor->watch->start_ns,
		.event = results->options->sampled.event,
		.sampler = supervisor->sampler,
		.rate_hz = results->options->sampled.rate_hz,
		.throttled_ns = supervisor->watch->throttled_ns,
		.has_waits = mode_has_waits(output->mode),
		.worker_restarts = supervisor->restarts,
		.runs_command = results->options->sampled.command,
		.heap = output->mode == MODE_HEAP ? &supervisor->watch->heap : NULL,
		.heap_total = results->total,
		.shows_allocated = output->shows_allocated,
	};

	if (question == QUESTION_SUMMARY || question == QUESTION_SUMMARY_OF_WHOLE_RUN) {
		summary.heap_total = results->total = profile_total(profile);
		profile->is_whole_run = question == QUESTION_SUMMARY_OF_WHOLE_RUN;

		int rc = conclude(results, &summary, pipeline);
		/*
		 * The summary of a failed answer is not shown later, so print it now. The profile
		 * is whole, and will still be written.
		 */
		if (rc == -E2BIG)
			log_lines(results->summary);
		return rc < 0 || fputs(results->summary, stream) >= 0 ? rc : -ENOMEM;
	}
	if (question == QUESTION_STATS)
		return summary_write_json(&summary, stream);

	char title[256];
	struct report report = {
		profile, &output->view,
		.title = sampling_title(&results->options->sampled, title, sizeof(title)),
		.summary = results->summary, .sources = output->source ? &results->sources : NULL
	};
	if (question == QUESTION_CLOSING)
		return needs_spare_table(output) ?
			       table_write(&report, stream) :
			       closing_write(&report, output, &results->profiles, stream);

	struct encoding encoding = view_options_encoding(output, question);
	return encoding_write(&encoding, &report, stream);
}

static bool log_answer(struct child *worker, enum question question)
{
	SCOPED(heap) char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);
	int rc = stream ? question_ask(worker, question, stream) : -ENOMEM;

	if (stream && fclose(stream) == 0)
		log_lines(text);
	/* The summary itself tells of a pattern that could not be run. */
	if (rc < 0 && rc != -E2BIG)
		log_line("cannot finish the profile: %s", strerror(-rc));
	return rc == 0;
}

static int ask_under_guard(void *worker, unsigned question, FILE *stream)
{
	stall_guard_watch(fileno(stream));

	int rc = question_ask(worker, question, stream);
	if (rc == 0 && fflush(stream) != 0)
		rc = -errno;
	stall_guard_watch(-1);
	return stall_guard_gave_up() ? -EINTR : rc;
}

bool results_write(struct results *results, bool is_whole_run, int last_signal)
{
	struct child *worker = &results->supervisor->worker;

	stall_guard_start(worker->pid, last_signal);
	bool ok =
		log_answer(worker, is_whole_run ? QUESTION_SUMMARY_OF_WHOLE_RUN : QUESTION_SUMMARY);

	results->stats.number = QUESTION_STATS;
	for (enum destination_kind kind = 0; kind < DESTINATION_KIND_COUNT; kind++) {
		ok &= destinations_write_kind(&results->profiles, kind, ask_under_guard, worker);
		if (results->stats.name && destination_kind(&results->stats) == kind)
			ok &= destination_write(&results->stats, ask_under_guard, worker);
	}
	if (ok && has_closing(results))
		ok = log_answer(worker, QUESTION_CLOSING);
	stall_guard_stop();
	return ok;
}

#include "commands/shared/presenting.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/error.h"
#include "base/exit_status.h"
#include "base/log.h"
#include "base/scoped.h"
#include "base/text.h"
#include "commands/shared/source_search.h"
#include "output/table/gate.h"

const char *presenter_end_summary(struct presenter *presenter)
{
	log_copy_to(NULL);
	if (presenter->log_copy)
		fclose(MOVE(presenter->log_copy));
	return presenter->summary;
}

void presenter_deinit(struct presenter *presenter)
{
	presenter_end_summary(presenter);
	free(presenter->summary);
	destinations_deinit(&presenter->destinations);
	view_options_deinit(&presenter->options);
}

int presenter_open(struct presenter *presenter, struct error *err)
{
	const struct user *owner =
		user_behind_sudo(&presenter->invoker) ? &presenter->invoker : NULL;
	struct view_options *options = &presenter->options;
	int rc = 0;

	if (options->outputs.count == 0) {
		if (!options->format && (isatty(STDOUT_FILENO) || view_options_want_table(options)))
			options->format = "text";
		rc = destinations_add(&presenter->destinations, "-", owner, err);
	}
	for (size_t i = 0; rc == 0 && i < options->outputs.count; i++)
		rc = destinations_add(&presenter->destinations, options->outputs.items[i], owner,
				      err);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	presenter->log_copy = open_memstream(&presenter->summary, &presenter->summary_size);
	log_copy_to(presenter->log_copy);
	return rc;
}

struct writing {
	const struct presenter *presenter;
	struct report report;
	/* A comparison by binary or by file is only for tables. The others still show functions. */
	struct report table_report;
};

static int write_report(void *context, unsigned number, FILE *stream)
{
	const struct writing *writing = context;
	struct encoding encoding = view_options_encoding(&writing->presenter->options, number);

	return encoding_write(&encoding,
			      encoding.format->is_table ? &writing->table_report : &writing->report,
			      stream);
}

static bool write_all(struct presenter *presenter, struct report report, struct report table_report)
{
	struct destinations *destinations = &presenter->destinations;
	bool ok = destinations_write(destinations, write_report,
				     &(struct writing){ presenter, report, table_report });
	bool shows_totals = false;

	for (size_t i = 0; i < destinations->list.count; i++) {
		FILE *stream = destinations->list.items[i].stream;
		struct encoding encoding = view_options_encoding(&presenter->options, i);

		shows_totals |= stream && fileno(stream) == STDOUT_FILENO &&
				strcmp(encoding.format->name, "text") == 0;
	}
	if (report.comparison && !shows_totals)
		log_lines(report.comparison->text);
	return ok;
}

static void log_note(const char *note, enum side side)
{
	if (note[0])
		log_line("%s%s", side == SIDE_BASELINE ? "baseline: " : "", note);
}

static bool apply_view(const struct view_options *options, struct profile *profile, enum side side)
{
	char note[NARROWING_NOTE_SIZE];
	int rc = view_options_narrow(options, profile, note);

	log_note(note, side);
	if (rc < 0)
		return false;
	rc = view_options_hide_native(options, profile, note);
	log_note(note, side);
	return rc == 0;
}

static int present_profile(struct presenter *presenter, struct report report, struct error *err)
{
	SCOPED(source_listings) struct source_listings sources = { 0 };
	struct pattern *pattern = presenter->options.source;

	if (pattern) {
		SCOPED(heap) char *notes = NULL;
		int rc = source_search(&sources, report.profile, report.view, pattern,
				       presenter->access, &notes, err);
		if (rc < 0)
			return rc;
		log_lines(notes);
		report.sources = &sources;
	}
	report.summary = presenter_end_summary(presenter);
	return write_all(presenter, report, report) ? EXIT_DONE : EXIT_FAILED;
}

static struct report report_of_comparison(struct report report, const struct comparison *comparison)
{
	report.profile = &comparison->profile;
	report.view = &comparison->view;
	report.comparison = comparison;
	return report;
}

static void log_gate(const struct gate *gate)
{
	SCOPED(heap) char *text = NULL;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return;
	gate_describe(gate, stream);
	if (fclose(stream) == 0)
		log_lines(text);
}

static int present_comparison(struct presenter *presenter, struct report report,
			      const struct compared *profiles, size_t count, struct error *err)
{
	const struct view_options *options = &presenter->options;
	enum table_subject by = options->view.table.by;
	SCOPED(comparison) struct comparison functions = { 0 };
	SCOPED(comparison) struct comparison others = { 0 };
	SCOPED(gate) struct gate gate = { .passes = true };
	int rc = comparison_init(&functions, profiles, count, BY_FUNCTION, options->normalization,
				 err);

	if (rc == 0 && by != BY_FUNCTION)
		rc = comparison_init(&others, profiles, count, by, options->normalization, err);
	if (rc == 0 && options->has_threshold)
		rc = gate_init(&gate, &functions, options->threshold, err);
	if (rc < 0)
		return rc;

	report.summary = presenter_end_summary(presenter);
	report.gate = options->has_threshold ? &gate : NULL;
	bool is_written =
		write_all(presenter, report_of_comparison(report, &functions),
			  report_of_comparison(report, by == BY_FUNCTION ? &functions : &others));
	/* It comes last, where the reader of a failed job looks. */
	if (report.gate)
		log_gate(&gate);
	return !is_written ? EXIT_FAILED : gate.passes ? EXIT_DONE : EXIT_CHECK_FAILED;
}

int presenter_present(struct presenter *presenter, const char *title,
		      const struct presented *profiles, size_t count)
{
	SCOPED(heap) struct compared *shown = calloc(count, sizeof(*shown));
	char inert_title[512];
	struct error err;

	if (!shown) {
		log_line("%s", strerror(ENOMEM));
		return EXIT_FAILED;
	}
	for (size_t i = 0; i < count; i++) {
		shown[i] = (struct compared){ profiles[i].profile, presenter->options.view,
					      profiles[i].name };
		shown[i].view.weight_per_count =
			profiles[i].period ?: profile_weight_per_count(profiles[i].profile);
		if (!apply_view(&presenter->options, profiles[i].profile,
				i + 1 < count ? SIDE_BASELINE : SIDE_NEW))
			return EXIT_FAILED;
	}
	text_copy_inert(inert_title, sizeof(inert_title), title);

	struct report report = { shown[count - 1].profile, &shown[count - 1].view,
				 .title = inert_title };
	int status = count > 1 ? present_comparison(presenter, report, shown, count, &err) :
				 present_profile(presenter, report, &err);
	if (status < 0)
		log_line("%s", err.text);
	return status < 0 ? EXIT_FAILED : status;
}

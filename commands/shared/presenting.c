#include "commands/shared/presenting.h"

#include <signal.h>
#include <string.h>

#include "base/error.h"
#include "base/log.h"
#include "base/scoped.h"
#include "base/text.h"

static void end_summary(struct presenter *presenter)
{
	log_copy_to(NULL);
	if (presenter->log_copy)
		fclose(MOVE(presenter->log_copy));
}

void presenter_deinit(struct presenter *presenter)
{
	end_summary(presenter);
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
	const struct report *report;
};

static int write_report(void *context, unsigned number, FILE *stream)
{
	const struct writing *writing = context;
	struct encoding encoding = view_options_encoding(&writing->presenter->options, number);

	return encoding_write(&encoding, writing->report, stream);
}

static bool write_all(struct presenter *presenter, const struct report *report)
{
	struct destinations *destinations = &presenter->destinations;
	bool ok = destinations_write(destinations, write_report,
				     &(struct writing){ presenter, report });
	bool shows_totals = false;

	for (size_t i = 0; i < destinations->list.count; i++) {
		FILE *stream = destinations->list.items[i].stream;
		struct encoding encoding = view_options_encoding(&presenter->options, i);

		shows_totals |= stream && fileno(stream) == STDOUT_FILENO &&
				strcmp(encoding.format->name, "text") == 0;
	}
	if (report->comparison && !shows_totals)
		log_lines(report->comparison->text);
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

bool presenter_present(struct presenter *presenter, const char *title,
		       struct profile *profiles[SIDE_COUNT], const uint64_t periods_ns[SIDE_COUNT])
{
	const struct view_options *options = &presenter->options;
	struct view views[SIDE_COUNT];
	char inert_title[512];

	for (size_t side = 0; side < SIDE_COUNT; side++) {
		views[side] = options->view;
		views[side].weight_per_count = periods_ns[side];
		if (profiles[side] && !apply_view(options, profiles[side], side))
			return false;
	}
	end_summary(presenter);
	text_copy_inert(inert_title, sizeof(inert_title), title);

	struct report report = { profiles[SIDE_NEW], &views[SIDE_NEW], NULL, inert_title,
				 .summary = presenter->summary };
	if (!profiles[SIDE_BASELINE])
		return write_all(presenter, &report);

	struct comparison comparison;
	struct error err;
	bool ok = comparison_init(&comparison,
				  (struct compared[]){ { profiles[0], views[0] },
						       { profiles[1], views[1] } },
				  SIDE_COUNT, BY_FUNCTION, options->normalization, &err) == 0;

	report.profile = &comparison.profile;
	report.view = &comparison.view;
	report.comparison = &comparison;
	if (ok)
		ok = write_all(presenter, &report);
	else
		log_line("%s", err.text);
	comparison_deinit(&comparison);
	return ok;
}

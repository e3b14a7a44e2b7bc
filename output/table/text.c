#include "output/table/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/scoped.h"
#include "output/table/short_name.h"
#include "output/table/tables.h"
#include "output/table/wait_text.h"

#define LANGUAGE_TITLE "Language function, with its native callees"

/* How many rows each list has without --limit. */
enum {
	USUAL_ROOTS = 10,
	USUAL_FRAMES = 30,
	USUAL_SELF_CHANGES = 25,
	USUAL_TOTAL_CHANGES = 15,
	USUAL_SOURCES = 10,
};

enum {
	MIN_COUNT_WIDTH = 10,
	INDENT_WIDTH = 3,
	/* Past this many forks a row would be all indentation, so it shows their number instead. */
	MAX_DRAWN_FORKS = 40,
};

struct writer {
	const struct tables *tables;
	const struct comparison *comparison;
	char unit[sizeof((struct column_type){ 0 }.unit)];
	int unit_width;
	uint64_t all; /* What shares are of. */
	bool has_written;
	FILE *stream;
};

static double percent(const struct writer *writer, uint64_t part)
{
	return 100.0 * (double)part / (double)writer->all;
}

static const char *subject_title(const struct writer *writer)
{
	return table_subject_titles[writer->tables->report->view->table.by];
}

/* A blank line goes between two lists. */
static void begin_list(struct writer *writer)
{
	if (writer->has_written)
		fputc('\n', writer->stream);
	writer->has_written = true;
}

static void write_rest(const struct writer *writer, size_t count, size_t shown)
{
	if (count > shown)
		fprintf(writer->stream, "(and %zu more)\n", count - shown);
}

static void write_roots(struct writer *writer)
{
	static const char *const titles[] = {
		[GROUP_BY_NOTHING] = "Process",	    [GROUP_BY_PID] = "PID",
		[GROUP_BY_COMMAND] = "Command",	    [GROUP_BY_UNIT] = "Unit",
		[GROUP_BY_CONTAINER] = "Container", [GROUP_BY_POD] = "Pod",
		[GROUP_BY_CGROUP] = "Cgroup"
	};
	const struct tables *tables = writer->tables;
	size_t shown = tables_shown_rows(tables, tables->roots.rows.count, USUAL_ROOTS);

	begin_list(writer);
	fprintf(writer->stream, "%*s %7s  %s\n", writer->unit_width, writer->unit, "Share",
		call_tree_is_task(&tables->functions, 1) ? titles[tables->report->view->grouping] :
							   "Root");
	for (const struct ranked_row *row = tables->roots.rows.items;
	     row < tables->roots.rows.items + shown; row++)
		fprintf(writer->stream, "%*" PRIu64 " %6.1f%%  %s%s%s\n", writer->unit_width,
			row->total, percent(writer, row->total), row->label,
			row->process ? " " : "", row->process ?: "");
	write_rest(writer, tables->roots.rows.count, shown);
}

static void write_shares_heading(struct writer *writer, const char *title, const char *name)
{
	begin_list(writer);
	fprintf(writer->stream, "%*s %7s %7s  %s%s\n", writer->unit_width, writer->unit, "Self",
		"Total", title, name);
}

static void write_shares(const struct writer *writer, uint64_t count, uint64_t self, uint64_t total)
{
	fprintf(writer->stream, "%*" PRIu64 " %6.1f%% %6.1f%%  ", writer->unit_width, count,
		percent(writer, self), percent(writer, total));
}

/* The count is the one that the list is sorted by. */
static void write_ranking(struct writer *writer, const struct ranking *ranking, const char *title)
{
	bool counts_total = writer->tables->report->view->table.sort == SORT_BY_TOTAL;
	size_t shown = tables_shown_rows(writer->tables, ranking->rows.count, USUAL_FRAMES);

	write_shares_heading(writer, title, "");
	for (size_t i = 0; i < shown; i++) {
		const struct ranked_row *row = &ranking->rows.items[i];

		write_shares(writer, counts_total ? row->total : row->self, row->self, row->total);
		fprintf(writer->stream, "%s\n", row->label);
	}
	write_rest(writer, ranking->rows.count, shown);
}

static void write_allocators(struct writer writer)
{
	char title[64];

	writer.all = writer.tables->all_allocated;
	snprintf(title, sizeof(title), "%s, by all that it allocated, whether freed or not",
		 subject_title(&writer));
	write_ranking(&writer, &writer.tables->allocators, title);
}

static void write_overview(struct writer *writer)
{
	const struct tables *tables = writer->tables;

	if (tables->all) {
		write_roots(writer);
		wait_text_write(tables, writer->stream);
		write_ranking(writer, &tables->frames, subject_title(writer));
	}
	if (tables->language.rows.count)
		write_ranking(writer, &tables->language, LANGUAGE_TITLE);
	if (tables->all_allocated)
		write_allocators(*writer);
}

static void write_change_heading(struct writer *writer, const char *title, const char *rest)
{
	begin_list(writer);
	fprintf(writer->stream, "%10s %10s %10s %9s    %s%s\n", "Baseline", "New", "Change", "",
		title, rest);
}

static void write_change(const struct writer *writer, const struct change *change)
{
	double before = writer->comparison->scale * (double)change->before;
	char relative[32];

	if (change->before && change->after)
		snprintf(relative, sizeof(relative), "%+.1f%%", 100 * change->amount / before);
	else
		snprintf(relative, sizeof(relative), "%s", change->after ? "new" : "gone");
	fprintf(writer->stream, "%10.0f %10" PRIu64 " %+10.0f %9s %c  ", before, change->after,
		change->amount, relative, change_is_noise(change) ? '~' : ' ');
}

static void write_change_list(struct writer *writer, enum function_time time, const char *title,
			      const char *rest)
{
	const struct change_list *list = &writer->tables->changes[time];
	size_t shown =
		tables_shown_rows(writer->tables, list->rows.count,
				  time == TIME_TOTAL ? USUAL_TOTAL_CHANGES : USUAL_SELF_CHANGES);

	write_change_heading(writer, title, rest);
	for (size_t i = 0; i < shown; i++) {
		write_change(writer, &list->rows.items[i]);
		fprintf(writer->stream, "%s\n", list->rows.items[i].label);
	}
	write_rest(writer, list->rows.count, shown);
}

static void write_changes(struct writer *writer)
{
	bool leads_with_total = writer->tables->report->view->table.sort == SORT_BY_TOTAL;

	if (!leads_with_total)
		write_change_list(writer, TIME_SELF, subject_title(writer), " itself");
	write_change_list(writer, TIME_TOTAL, subject_title(writer), " and its callees");
	if (leads_with_total)
		write_change_list(writer, TIME_SELF, subject_title(writer), " itself");
	if (writer->tables->changes[TIME_LANGUAGE_SELF].rows.count)
		write_change_list(writer, TIME_LANGUAGE_SELF, LANGUAGE_TITLE, "");
}

/* Where a row has siblings, the tree forks. An only child stands right under its parent. */
struct fork {
	uint32_t depth;
	bool has_more; /* A sibling is still to come, so a line runs down to it. */
};

static void write_indentation(const struct fork *forks, size_t count, uint32_t depth, FILE *stream)
{
	size_t first = count > MAX_DRAWN_FORKS ? count - 1 : 0;

	if (first)
		fprintf(stream, "%*zu ", MAX_DRAWN_FORKS * INDENT_WIDTH - 1, first);
	for (size_t i = first; i < count; i++)
		if (forks[i].depth == depth)
			fputs(forks[i].has_more ? "|- " : "`- ", stream);
		else
			fputs(forks[i].has_more ? "|  " : "   ", stream);
}

static int write_outline(struct writer *writer, const struct outline *outline, const char *title,
			 const char *name)
{
	SCOPED(vector) VECTOR(struct fork) forks = { 0 };
	char name_buffer[CALL_LABEL_SIZE];

	if (writer->comparison)
		write_change_heading(writer, title, name);
	else
		write_shares_heading(writer, title, name);
	for (size_t i = 0; i < outline->rows.count; i++) {
		const struct outline_row *row = &outline->rows.items[i];
		const struct branch *branch = &row->branch;

		while (forks.count && forks.items[forks.count - 1].depth >= row->depth)
			forks.count--;
		if (!(row->is_first && row->is_last) &&
		    !vector_push(&forks, (struct fork){ row->depth, !row->is_last }))
			return -ENOMEM;
		if (writer->comparison) {
			struct change change =
				change_of_branch(writer->comparison, row->label,
						 branch->baseline_total, branch->total);

			write_change(writer, &change);
		} else {
			write_shares(writer, branch->total, branch->self, branch->total);
		}
		write_indentation(forks.items, forks.count, row->depth, writer->stream);
		if (row->label)
			fprintf(writer->stream, "%s\n", short_name(row->label, name_buffer));
		else
			fprintf(writer->stream, "(%u more)\n", row->hidden);
	}
	return 0;
}

static int write_callers(struct writer *writer)
{
	const struct tables *tables = writer->tables;
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < tables->callers.count; i++)
		rc = write_outline(writer, &tables->callers.items[i], "Callers of ",
				   tables->callers.items[i].rows.items[0].label);
	if (tables->callers.count && !tables->unlisted_callers)
		return rc;
	begin_list(writer);
	if (tables->unlisted_callers)
		fprintf(writer->stream,
			"(and %zu more that match; narrow --callers with ^ and $)\n",
			tables->unlisted_callers);
	else
		fputs("(nothing matches --callers; look up the name without it)\n", writer->stream);
	return rc;
}

static void write_source(struct writer *writer, const struct source_listing *listing,
			 const struct line_shares *shares)
{
	const struct profile *profile = writer->tables->report->profile;
	int share_columns = writer->unit_width + (int)strlen("  100.0%  100.0%  ");

	write_shares_heading(writer, "Source of ", profile_string(profile, listing->function));
	write_shares(writer, shares->total, shares->self, shares->total);
	fprintf(writer->stream, "%s\n", profile_string(profile, listing->file));
	if (listing->caveat)
		fprintf(writer->stream, "%*s(%s)\n", share_columns, "", listing->caveat);
	for (size_t i = 0; i < shares->rows.count; i++) {
		const struct line_share *row = &shares->rows.items[i];
		int length = row->text ? (int)strcspn(row->text, "\n") : 0;

		if (row->total)
			write_shares(writer, row->total, row->self, row->total);
		else
			fprintf(writer->stream, "%*s", share_columns, "");
		if (row->line)
			fprintf(writer->stream, "%5u%s%.*s\n", row->line, length ? "  " : "",
				length, row->text ?: "");
		else
			fputs("       (code that has no line)\n", writer->stream);
	}
}

static int write_tables(struct writer *writer)
{
	const struct tables *tables = writer->tables;
	const struct table_options *options = &tables->report->view->table;
	int rc = 0;

	if (tables->has_overview && writer->comparison)
		write_changes(writer);
	else if (tables->has_overview)
		write_overview(writer);
	if (options->tree)
		rc = write_outline(writer, &tables->calls, "Calls", "");
	if (rc == 0 && options->callers)
		rc = write_callers(writer);

	size_t shown = tables_shown_rows(tables, tables->sources.count, USUAL_SOURCES);
	for (size_t i = 0; i < shown; i++)
		write_source(writer, &tables->report->sources->list.items[i],
			     &tables->sources.items[i]);
	write_rest(writer, tables->sources.count, shown);
	return rc;
}

int table_write(const struct report *report, FILE *stream)
{
	SCOPED(tables) struct tables tables;
	struct writer writer = { &tables, report->comparison, .unit_width = MIN_COUNT_WIDTH,
				 .stream = stream };
	int rc = tables_init(&tables, report);
	if (rc < 0 || (!tables.all && !tables.all_allocated && !report->comparison))
		return rc;

	writer.all = tables.all;
	snprintf(writer.unit, sizeof(writer.unit), "%s", profile_count_unit(report->profile));
	writer.unit[0] = (char)toupper((unsigned char)writer.unit[0]);
	if ((int)strlen(writer.unit) > writer.unit_width)
		writer.unit_width = (int)strlen(writer.unit);
	if (!report->comparison)
		return write_tables(&writer);

	fputs(report->comparison->text, stream);
	writer.has_written = true;
	rc = write_tables(&writer);
	fprintf(stream, "\n~ within %s\n", comparison_noise_name(report->comparison));
	return rc;
}

#include "commands/top/drawing.h"

#include <curses.h>

#include "base/scoped.h"
#include "base/text.h"
#include "commands/shared/sampling.h"
#include "commands/shared/verdicts.h"
#include "commands/top/ink.h"
#include "commands/top/pager.h"
#include "output/box_kind.h"

/* A smaller window goes without something. */
enum {
	MIN_COLUMNS_FOR_LOAD = 50,
	MIN_COLUMNS_FOR_BOTH_SHARES = 32,
	MIN_LINES_FOR_FOOT = 5,
	MIN_LINES_FOR_ALL_FIGURES = 9,
	MIN_LINES_FOR_TITLE = 4,
};

static void draw_title(const struct drawing *drawing, struct pen pen)
{
	const struct top_options *options = drawing->browser->options;
	static const char *const modes[] = {
		[MODE_CPU] = "CPU time", [MODE_OFF_CPU] = "off-CPU time", [MODE_WALL] = "wall time"
	};
	const char *title = drawing->browser->sheet->heading.title;
	char target[TITLE_SIZE];

	pen_print(&pen, INK_STRONG, "cairn top: %s",
		  title[0] ? title : sampling_title(&options->sampled, target, sizeof(target)));
	pen_print(&pen, INK_PLAIN, ", %s, %u s window",
		  options->sampled.event.kind ? options->sampled.event.kind->name :
						modes[options->output.mode],
		  drawing->browser->outlook.seconds);
}

static void draw_trust(const struct drawing *drawing, struct pen pen)
{
	const struct figures *figures = &drawing->browser->sheet->heading.figures;
	bool has_doubt = figures->lost || figures->verdicts[PROFILE_INCOMPLETE];
	char line[FIGURES_LINE_SIZE];

	if (drawing->state[0]) {
		pen_print(&pen, INK_BAR, " %s ", drawing->state);
		pen_write(&pen, INK_PLAIN, " ");
	}
	if (figures->duration_ms)
		pen_write(&pen, has_doubt ? INK_WARNING : INK_PLAIN,
			  figures_tell_trust(figures, drawing->browser->options, line));
}

static const char *root_name(const struct browser *browser)
{
	static const char *const names[] = {
		[GROUP_BY_NOTHING] = "Process",	    [GROUP_BY_PID] = "Process",
		[GROUP_BY_COMMAND] = "Command",	    [GROUP_BY_UNIT] = "Unit",
		[GROUP_BY_CONTAINER] = "Container", [GROUP_BY_POD] = "Pod",
		[GROUP_BY_CGROUP] = "Cgroup"
	};

	return names[browser->options->output.view.grouping];
}

/* Returns the first line below the heading. */
static int draw_heading(const struct drawing *drawing)
{
	struct browser *browser = drawing->browser;
	const struct figures *figures = &browser->sheet->heading.figures;
	const char *process = browser_stop(browser)->process_name;
	char text[FIGURES_LINE_SIZE];
	int line = 0;

	if (LINES >= MIN_LINES_FOR_TITLE)
		draw_title(drawing, (struct pen){ .line = line++ });
	draw_trust(drawing, (struct pen){ .line = line++ });
	if (LINES < MIN_LINES_FOR_ALL_FIGURES)
		return line;

	struct pen pen = { .line = line++ };
	if (process[0])
		pen_print(&pen, INK_STRONG, "%s: ", process);
	if (figures->duration_ms)
		pen_write(&pen, INK_PLAIN, figures_tell_load(figures, browser->options, text));
	if (figures_tell_omissions(browser->options, &browser->outlook, text)[0])
		pen_write(&(struct pen){ .line = line++ }, INK_PLAIN, text);
	return line;
}

struct columns {
	bool has_load;
	bool has_self;
	bool has_total;
	bool goes_by_total;
};

static struct columns choose_columns(const struct outlook *outlook)
{
	bool goes_by_total =
		outlook->place.level != LEVEL_FUNCTIONS || outlook->sort == SORT_BY_TOTAL;
	bool has_both =
		COLS >= MIN_COLUMNS_FOR_BOTH_SHARES && outlook->place.level != LEVEL_PROCESSES;

	return (struct columns){ COLS >= MIN_COLUMNS_FOR_LOAD, has_both || !goes_by_total,
				 has_both || goes_by_total, goes_by_total };
}

static void write_subject_title(struct browser *browser, struct pen *pen)
{
	const struct outlook *outlook = &browser->outlook;
	const char *function = browser_stop(browser)->function_name;

	if (outlook->place.level == LEVEL_PROCESSES)
		pen_write(pen, INK_BAR, root_name(browser));
	else if (outlook->place.level == LEVEL_CALLERS)
		pen_print(pen, INK_BAR, "Callers of %s",
			  function[0] ? function : "the heaviest match");
	else
		pen_write(pen, INK_BAR,
			  outlook->place.level == LEVEL_TREE ? "Calls" :
							       table_subject_titles[outlook->by]);
	if (outlook->place.search[0])
		pen_print(pen, INK_BAR, ", with '%s'", outlook->place.search);
	if (outlook->language_only)
		pen_write(pen, INK_BAR, ", language only");
	if (outlook->no_kernel)
		pen_write(pen, INK_BAR, ", no kernel frames");
}

static void draw_column_titles(struct browser *browser, struct columns columns, struct pen pen)
{
	const struct top_options *options = browser->options;
	bool has_choice = browser->outlook.place.level == LEVEL_FUNCTIONS;

	if (columns.has_load)
		pen_print(&pen, INK_BAR, "%8s ",
			  options->sampled.event.kind	   ? "Per sec" :
			  options->output.mode == MODE_CPU ? "CPU%" :
							     "Threads");
	if (columns.has_self)
		pen_print(&pen, INK_BAR, "%6s ",
			  has_choice && !columns.goes_by_total ? "*Self" : "Self");
	if (columns.has_total)
		pen_print(&pen, INK_BAR, "%6s ",
			  has_choice && columns.goes_by_total ? "*Total" : "Total");
	pen_write(&pen, INK_BAR, " ");
	write_subject_title(browser, &pen);
	pen_fill(&pen, INK_BAR);
}

static enum ink ink_of_kind(enum box_kind kind)
{
	static const enum ink inks[BOX_KIND_COUNT] = {
		[BOX_KERNEL] = INK_KERNEL, [BOX_JIT] = INK_LANGUAGE, [BOX_INCOMPLETE] = INK_WARNING
	};

	return inks[kind];
}

static void draw_row(struct browser *browser, struct columns columns, size_t index, struct pen pen)
{
	const struct top_options *options = browser->options;
	const struct sheet_heading *heading = &browser->sheet->heading;
	const struct sheet_row *row = &browser->sheet->rows[index];
	bool has_cursor = index == browser_stop(browser)->cursor;
	enum ink ink = has_cursor ? INK_BAR : INK_PLAIN;
	double share = (double)(columns.goes_by_total ? row->total : row->self) /
		       (double)(heading->all ?: 1);
	double load = figures_load(&heading->figures, options,
				   share * (double)figures_weight(&heading->figures));
	int decimals = options->sampled.event.kind ? 0 : options->output.mode == MODE_CPU ? 1 : 2;
	int indent = 2 * row->indent < COLS / 3 ? 2 * row->indent : COLS / 3;

	if (columns.has_load)
		pen_print(&pen, ink, "%8.*f ", decimals, load);
	if (columns.has_self)
		pen_print(&pen, ink, "%5.1f%% ", honest_percent(row->self, heading->all));
	if (columns.has_total)
		pen_print(&pen, ink, "%5.1f%% ", honest_percent(row->total, heading->all));
	pen_print(&pen, ink, "%c%*s", has_cursor ? '>' : ' ', indent,
		  row->begins_branch ? "- " : "");
	pen_write(&pen, has_cursor ? INK_BAR : ink_of_kind(row->kind), row->text);
	if (has_cursor)
		pen_fill(&pen, INK_BAR);
}

static const char *explain_no_rows(const struct drawing *drawing)
{
	const struct browser *browser = drawing->browser;
	const struct sheet_heading *heading = &browser->sheet->heading;

	if (drawing->failure[0])
		return drawing->failure;
	if (!heading->figures.duration_ms)
		return "waiting for the first samples";
	if (heading->all && browser->outlook.place.search[0])
		return "nothing matches; Esc ends the search";
	if (heading->all)
		return "it has no samples in this window; Left goes back";
	if (browser->outlook.place.process || browser->options->output.mode != MODE_CPU ||
	    browser->options->sampled.event.kind || heading->figures.taken)
		return "no samples in this window; + makes it longer";
	return "no samples: the target is idle; --mode off-cpu shows where it waits";
}

static void scroll_to_cursor(struct stop *stop, size_t count, size_t room)
{
	size_t last_first = count > room ? count - room : 0;

	if (stop->first_shown > last_first)
		stop->first_shown = last_first;
	if (stop->first_shown > stop->cursor)
		stop->first_shown = stop->cursor;
	if (room && stop->cursor >= stop->first_shown + room)
		stop->first_shown = stop->cursor + 1 - room;
}

static void draw_rows(const struct drawing *drawing, struct pager_area area)
{
	struct browser *browser = drawing->browser;
	const struct sheet_heading *heading = &browser->sheet->heading;
	struct columns columns = choose_columns(&browser->outlook);
	struct stop *stop = browser_stop(browser);

	if (area.line_count > 1) {
		draw_column_titles(browser, columns, (struct pen){ .line = area.first_line++ });
		area.line_count--;
	}
	browser->shown_lines = area.line_count;
	if (!heading->row_count) {
		const char *text = explain_no_rows(drawing);

		pager_draw(text, strlen(text), area, 0);
		return;
	}

	/* On the last row, the line after it comes into view too. */
	bool shows_rest = heading->unlisted_rows && stop->cursor + 1 == heading->row_count &&
			  area.line_count > 1;
	scroll_to_cursor(stop, heading->row_count, area.line_count - shows_rest);
	for (size_t i = 0; i < area.line_count; i++) {
		struct pen pen = { .line = area.first_line + (int)i };
		size_t index = stop->first_shown + i;

		if (index < heading->row_count)
			draw_row(browser, columns, index, pen);
		else if (index == heading->row_count && heading->unlisted_rows)
			pen_print(&pen, INK_PLAIN, "(and %u more; / searches them all)",
				  heading->unlisted_rows);
	}
}

static size_t draw_notes(const struct drawing *drawing, struct pager_area area)
{
	const struct sheet_heading *heading = &drawing->browser->sheet->heading;
	const struct held_text *messages = drawing->messages;
	SCOPED(heap) char *text = NULL;
	size_t size = 0;
	FILE *stream = open_memstream(&text, &size);
	if (!stream)
		return 0;

	for (size_t i = 0; i < heading->advice_count; i++)
		fprintf(stream, "%s\n\n", heading->advice[i]);
	fwrite(messages->bytes.items, 1, messages->bytes.count, stream);
	if (!heading->advice_count && !messages->bytes.count)
		fputs("There are none.", stream);
	fclose(stream);
	return pager_draw(text, size, area, drawing->browser->page_offset);
}

static void draw_page(const struct drawing *drawing, struct pager_area area)
{
	static const char *const titles[] = { [PAGE_HELP] = "Keys",
					      [PAGE_NOTES] = "Advice and messages",
					      [PAGE_OUTPUT] = "Output of the command" };
	struct browser *browser = drawing->browser;
	const struct held_text *output = drawing->output;

	if (area.line_count > 1) {
		struct pen pen = { .line = area.first_line++ };

		pen_write(&pen, INK_BAR, titles[browser->page]);
		pen_fill(&pen, INK_BAR);
		area.line_count--;
	}
	browser->shown_lines = area.line_count;
	if (browser->page == PAGE_NOTES)
		browser->last_page_offset = draw_notes(drawing, area);
	else if (browser->page == PAGE_HELP)
		browser->last_page_offset =
			pager_draw(browser_help, strlen(browser_help), area, browser->page_offset);
	else
		browser->last_page_offset = pager_draw(output->bytes.items, output->bytes.count,
						       area, browser->page_offset);
}

/* If what was typed is too long, its end is shown. */
static void write_typed(struct pen *pen, const char *question, const char *typed)
{
	char inert[PATH_MAX];
	const char *shown = inert;

	pen_write(pen, INK_STRONG, question);
	text_copy_inert(inert, sizeof(inert), typed);

	int excess = ink_width(inert) - (COLS - pen->column - 1);
	if (excess > 0)
		shown += ink_fit(inert, excess + 1);
	pen_write(pen, INK_PLAIN, shown);
}

/* What applies only now comes early, where a narrow window still shows it. */
static void write_hints(const struct drawing *drawing, struct pen *pen)
{
	const struct browser *browser = drawing->browser;
	const struct sheet_heading *heading = &browser->sheet->heading;
	enum level level = browser->outlook.place.level;
	const char *const hints[] = {
		"h help",
		"q quit",
		level == LEVEL_PROCESSES ? "Enter functions" : "Enter callers",
		browser->depth ? "Left back" : NULL,
		heading->advice_count	       ? "m advice" :
		drawing->messages->bytes.count ? "m messages" :
						 NULL,
		heading->has_language ? "L language" : NULL,
		heading->figures.weights[PROFILE_PARKED] ? "i hide idle" : NULL,
		drawing->output->bytes.count ? "o output" : NULL,
		"/ search",
		browser->is_paused ? "p go on" : "p pause",
		"w write",
		level == LEVEL_FUNCTIONS ? "s sort" : NULL,
		"t tree",
	};

	for (size_t i = 0; i < ARRAY_LEN(hints); i++) {
		if (!hints[i] || pen->column + (int)strlen(hints[i]) > COLS)
			continue;

		int key_length = (int)strcspn(hints[i], " ");
		pen_print(pen, INK_STRONG, "%.*s", key_length, hints[i]);
		pen_write(pen, INK_PLAIN, hints[i] + key_length);
		pen->column += 2;
	}
}

static void write_foot(const struct drawing *drawing, struct pen *pen)
{
	const struct browser *browser = drawing->browser;

	if (browser->prompt == PROMPT_SEARCH)
		write_typed(pen, "/", browser->outlook.place.search);
	else if (browser->prompt == PROMPT_FILE_NAME)
		write_typed(pen,
			    COLS >= MIN_COLUMNS_FOR_LOAD ? "Write (Tab: format, Esc: cancel): " :
							   "Write: ",
			    browser->file_name);
	else if (browser->prompt == PROMPT_REPLACE)
		pen_write(pen, INK_WARNING, "That file exists. Replace it? (y/n) ");
	else if (browser->page)
		pen_write(pen, INK_PLAIN,
			  browser->last_page_offset ?
				  "Up and Down scroll; any other key goes back" :
				  "Any key goes back");
	else
		write_hints(drawing, pen);
}

/* Returns how many lines it takes, above `end_line`. */
static int draw_news(const char *news, int end_line)
{
	int count =
		news[0] ? 1 + (ink_width(news) > COLS && LINES >= MIN_LINES_FOR_ALL_FIGURES) : 0;
	size_t first_size = count > 1 ? ink_fit(news, COLS) : 0;

	if (count > 1)
		pen_print(&(struct pen){ .line = end_line - 2 }, INK_STRONG, "%.*s",
			  (int)first_size, news);
	pen_write(&(struct pen){ .line = end_line - 1 }, INK_STRONG, news + first_size);
	return count;
}

void drawing_show(const struct drawing *drawing)
{
	const struct browser *browser = drawing->browser;
	bool has_foot = LINES >= MIN_LINES_FOR_FOOT || browser->prompt;
	struct pen foot = { .line = LINES - 1 };

	erase();
	int first_line = draw_heading(drawing), end_line = LINES - has_foot;
	if (end_line > first_line)
		end_line -= draw_news(drawing->news, end_line);

	struct pager_area area = { first_line, end_line > first_line ? end_line - first_line : 0 };
	if (browser->page)
		draw_page(drawing, area);
	else
		draw_rows(drawing, area);
	if (has_foot) {
		move(foot.line, 0);
		clrtoeol();
		write_foot(drawing, &foot);
	}
	curs_set(browser->prompt != PROMPT_NONE);
	refresh();
}

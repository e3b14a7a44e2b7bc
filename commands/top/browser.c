#include "commands/top/browser.h"

#include <curses.h>

#include "base/text.h"
#include "commands/top/saving.h"
#include "commands/top/window.h"

#define CONTROL(letter) ((letter) - 'A' + 1)

enum {
	ESCAPE = 27,
	DELETE = 127,
};

const char browser_help[] =
	"Up, Down, j, k    move; also PgUp, PgDn, Home and End\n"
	"Enter, Right      open a process's functions, or a function's callers\n"
	"Left, Esc         go back\n"
	"t                 show the calls as a tree, from the roots down\n"
	"/                 search: keep the rows that have some text, in any case\n"
	"s                 sort by self or by total\n"
	"b                 a row for each function, binary, file or line\n"
	"K                 hide or show kernel frames\n"
	"L                 show only Python's, Java's or JavaScript's own frames\n"
	"i                 hide or show threads that never woke, in the wait modes\n"
	"+, -              add up a longer or a shorter time, from 1 to 60 s\n"
	"p, Space          pause; sampling goes on, and all other keys still work\n"
	"w                 write the shown time and process as a profile or a page\n"
	"m                 messages, and advice on missing names and frames\n"
	"o                 the output of the command\n"
	"Ctrl-L            draw the screen again\n"
	"q, Ctrl-C         quit, and end a command that cairn started\n"
	"\n"
	"Self is a row's share of the time shown, and Total adds what it calls. Among callers, "
	"both are the function's time that came by that path.\n"
	"\n"
	"CPU% is of one CPU, and Threads is how many were there on average. "
	"Both go by the column that sorts.\n"
	"\n"
	"An incomplete stack lacks its outer callers, so their Total is too low. "
	"Lost samples are in no row.\n";

static void show_stop(struct browser *browser)
{
	browser->outlook.place = browser_stop(browser)->place;
}

void browser_init(struct browser *browser, const struct top_options *options,
		  const struct sheet *sheet)
{
	*browser = (struct browser){ .options = options,
				     .sheet = sheet,
				     .outlook = top_options_outlook(options) };

	/* The levels above the first one shown are there to go back to. */
	enum level first = browser->outlook.place.level;
	if (first != LEVEL_PROCESSES)
		browser->trail[++browser->depth].place.level = LEVEL_FUNCTIONS;
	if (first != LEVEL_PROCESSES && first != LEVEL_FUNCTIONS)
		browser->trail[++browser->depth].place.level = first;
}

void browser_find_cursor(struct browser *browser)
{
	const struct sheet *sheet = browser->sheet;
	struct stop *stop = browser_stop(browser);

	for (size_t i = 0; stop->has_chosen_row && i < sheet->heading.row_count; i++)
		if (sheet->rows[i].key == stop->chosen_key)
			stop->cursor = i;
	if (stop->cursor >= sheet->heading.row_count)
		stop->cursor = sheet->heading.row_count ? sheet->heading.row_count - 1 : 0;
}

static void reset_cursor(struct stop *stop)
{
	stop->has_chosen_row = false;
	stop->cursor = 0;
}

/* Returns false if the key is none that moves. */
static bool move_within(size_t *position, size_t last, size_t page_lines, int key)
{
	size_t from = *position < last ? *position : last;
	size_t step = key == KEY_PPAGE || key == KEY_NPAGE ? page_lines : 1;

	if (key == KEY_UP || key == 'k' || key == KEY_PPAGE)
		*position = from > step ? from - step : 0;
	else if (key == KEY_DOWN || key == 'j' || key == KEY_NPAGE)
		*position = from + step < last ? from + step : last;
	else if (key == KEY_HOME || key == 'g')
		*position = 0;
	else if (key == KEY_END || key == 'G')
		*position = last;
	else
		return false;
	return true;
}

static const struct sheet_row *choose_row(struct browser *browser)
{
	struct stop *stop = browser_stop(browser);
	const struct sheet_row *row = &browser->sheet->rows[stop->cursor];

	if (stop->cursor >= browser->sheet->heading.row_count)
		return NULL;
	stop->has_chosen_row = true;
	stop->chosen_key = row->key;
	return row;
}

/* The new stop is in the same process. When the trail is full, it replaces the last. */
static struct stop *add_stop(struct browser *browser, enum level level)
{
	const struct stop *from = browser_stop(browser);
	struct stop stop = { .place = { level, .process = from->place.process } };

	memcpy(stop.process_name, from->process_name, sizeof(stop.process_name));
	browser->depth += browser->depth + 1 < MAX_TRAIL;
	*browser_stop(browser) = stop;
	return browser_stop(browser);
}

static void open_row(struct browser *browser)
{
	const struct place *from = &browser_stop(browser)->place;
	const struct sheet_row *row = choose_row(browser);

	if (row && from->level == LEVEL_PROCESSES) {
		struct stop *stop = add_stop(browser, LEVEL_FUNCTIONS);

		stop->place.process = row->subject;
		text_copy_inert(stop->process_name, STOP_NAME_SIZE, row->subject ? row->text : "");
	} else if (row && row->subject && row->subject != from->function) {
		struct stop *stop = add_stop(browser, LEVEL_CALLERS);

		stop->place.function = row->subject;
		text_copy_inert(stop->function_name, STOP_NAME_SIZE, row->text);
	}
}

/* A search is undone first. */
static void go_back(struct browser *browser)
{
	char *search = browser_stop(browser)->place.search;

	if (search[0])
		search[0] = '\0';
	else if (browser->depth)
		browser->depth--;
}

static void toggle_tree(struct browser *browser)
{
	if (browser_stop(browser)->place.level == LEVEL_TREE)
		browser->depth--;
	else
		add_stop(browser, LEVEL_TREE);
}

/* The rows that led to callers mean nothing among those of another kind. */
static void change_subject(struct browser *browser)
{
	for (size_t i = browser->depth; i > 0; i--)
		if (browser->trail[i].place.level == LEVEL_CALLERS)
			browser->depth = i - 1;
	if (browser_stop(browser)->place.level == LEVEL_PROCESSES)
		add_stop(browser, LEVEL_FUNCTIONS);
	browser->outlook.by = (browser->outlook.by + 1) % TABLE_SUBJECT_COUNT;
	browser_stop(browser)->place.search[0] = '\0';
	reset_cursor(browser_stop(browser));
}

static unsigned next_window(unsigned seconds, bool is_longer)
{
	static const unsigned steps[] = { 1, 2, 5, 10, 30, MAX_WINDOW_SECONDS };

	for (size_t i = 0; i < ARRAY_LEN(steps); i++) {
		unsigned step = steps[is_longer ? i : ARRAY_LEN(steps) - 1 - i];

		if (is_longer ? step > seconds : step < seconds)
			return step;
	}
	return seconds;
}

static bool is_enter(int key)
{
	return key == '\r' || key == '\n' || key == KEY_ENTER;
}

static bool is_backspace(int key)
{
	return key == KEY_BACKSPACE || key == DELETE || key == CONTROL('H');
}

static bool is_back(int key)
{
	return key == KEY_LEFT || key == ESCAPE || is_backspace(key);
}

/* Returns false if the key is none that changes the outlook. */
static bool change_outlook(struct browser *browser, int key)
{
	struct outlook *outlook = &browser->outlook;

	if (is_enter(key) || key == KEY_RIGHT) {
		open_row(browser);
	} else if (is_back(key)) {
		go_back(browser);
	} else if (key == 't') {
		toggle_tree(browser);
	} else if (key == 'b') {
		change_subject(browser);
	} else if (key == 's') {
		outlook->sort = outlook->sort == SORT_BY_SELF ? SORT_BY_TOTAL : SORT_BY_SELF;
		reset_cursor(browser_stop(browser));
	} else if (key == 'K') {
		outlook->no_kernel = !outlook->no_kernel || browser->options->output.view.no_kernel;
	} else if (key == 'L') {
		outlook->language_only = !outlook->language_only;
	} else if (key == 'i') {
		outlook->hides_idle =
			!outlook->hides_idle && browser->options->output.mode != MODE_CPU;
	} else if (key == '+' || key == '=' || key == '-') {
		outlook->seconds = next_window(outlook->seconds, key != '-');
	} else if (key == 'p' || key == ' ') {
		browser->is_paused = !browser->is_paused;
	} else {
		return false;
	}
	return true;
}

static enum page page_of_key(const struct browser *browser, int key)
{
	if (key == 'h' || key == '?' || key == KEY_F(1))
		return PAGE_HELP;
	if (key == 'o' && browser->options->sampled.command)
		return PAGE_OUTPUT;
	return key == 'm' ? PAGE_NOTES : PAGE_NONE;
}

static void open_page(struct browser *browser, enum page page)
{
	browser->page = page == browser->page ? PAGE_NONE : page;
	browser->page_offset = page == PAGE_OUTPUT ? SIZE_MAX : 0;
}

static enum errand press_on_page(struct browser *browser, int key)
{
	if (!move_within(&browser->page_offset, browser->last_page_offset, browser->shown_lines,
			 key))
		open_page(browser, page_of_key(browser, key));
	else if (browser->page == PAGE_OUTPUT && browser->page_offset == browser->last_page_offset)
		browser->page_offset = SIZE_MAX;
	return ERRAND_NONE;
}

static enum errand press_on_rows(struct browser *browser, int key)
{
	size_t count = browser->sheet->heading.row_count;

	if (key == 'q')
		return ERRAND_QUIT;
	if (change_outlook(browser, key))
		return ERRAND_NEW_SHEET;
	if (move_within(&browser_stop(browser)->cursor, count ? count - 1 : 0, browser->shown_lines,
			key)) {
		choose_row(browser);
	} else if (key == '/') {
		browser->prompt = PROMPT_SEARCH;
		browser_stop(browser)->place.search[0] = '\0';
		return ERRAND_NEW_SHEET;
	} else if (key == 'w') {
		browser->prompt = PROMPT_FILE_NAME;
		saving_suggest_name(browser->file_name);
	} else {
		open_page(browser, page_of_key(browser, key));
	}
	return ERRAND_NONE;
}

static void edit(char *text, size_t size, int key)
{
	size_t length = strlen(text);

	if (is_backspace(key)) {
		/* All of a UTF-8 character goes. */
		while (length > 0 && (text[--length] & 0xc0) == 0x80)
			continue;
	} else if (key == CONTROL('U')) {
		length = 0;
	} else if (key >= ' ' && key <= UCHAR_MAX && length + 1 < size) {
		text[length++] = (char)key;
	}
	text[length] = '\0';
}

static enum errand press_in_search(struct browser *browser, int key)
{
	struct stop *stop = browser_stop(browser);

	if (is_enter(key) || key == ESCAPE || key == KEY_DOWN)
		browser->prompt = PROMPT_NONE;
	edit(stop->place.search, SEARCH_SIZE, key == ESCAPE ? CONTROL('U') : key);
	reset_cursor(stop);
	return ERRAND_NEW_SHEET;
}

static enum errand press_in_file_name(struct browser *browser, int key)
{
	if (is_enter(key))
		return browser->file_name[0] ? ERRAND_SAVE : ERRAND_NONE;
	if (key == ESCAPE) {
		browser->prompt = PROMPT_NONE;
		return ERRAND_NEW_SHEET;
	}
	if (key == '\t')
		saving_change_ending(browser->file_name);
	else
		edit(browser->file_name, sizeof(browser->file_name), key);
	return ERRAND_NONE;
}

static enum errand dispatch(struct browser *browser, int key)
{
	if (key == CONTROL('L'))
		return ERRAND_REPAINT;
	switch (browser->prompt) {
	case PROMPT_SEARCH:
		return press_in_search(browser, key);
	case PROMPT_FILE_NAME:
		return press_in_file_name(browser, key);
	case PROMPT_REPLACE:
		browser->prompt = PROMPT_FILE_NAME;
		return key == 'y' || key == 'Y' ? ERRAND_REPLACE : ERRAND_NONE;
	default:
		return browser->page ? press_on_page(browser, key) : press_on_rows(browser, key);
	}
}

enum errand browser_press(struct browser *browser, int key)
{
	enum errand errand = dispatch(browser, key);

	show_stop(browser);
	return errand;
}

/* Where the user is among the rows, how they got there, and what each key does to that. */
#pragma once

#include <limits.h>

#include "commands/top/sheet.h"

enum {
	MAX_TRAIL = 32,
	STOP_NAME_SIZE = 128,
};

/* A place that the user has been to, and can go back to. */
struct stop {
	struct place place;
	char process_name[STOP_NAME_SIZE]; /* "" for all. */
	char function_name[STOP_NAME_SIZE];
	/* Once the user has moved the cursor, it follows its row as the order changes. */
	bool has_chosen_row;
	uint64_t chosen_key;
	size_t cursor;
	size_t first_shown;
};

/* A page of text in place of the rows. */
enum page {
	PAGE_NONE,
	PAGE_HELP,
	PAGE_NOTES,
	PAGE_OUTPUT,
};

enum prompt {
	PROMPT_NONE,
	PROMPT_SEARCH,
	PROMPT_FILE_NAME,
	PROMPT_REPLACE,
};

struct browser {
	const struct top_options *options;
	const struct sheet *sheet;
	struct outlook outlook; /* Its place is the last stop's. */
	struct stop trail[MAX_TRAIL];
	size_t depth; /* The index of the last stop. */
	bool is_paused;

	enum page page;
	size_t page_offset; /* In lines. SIZE_MAX stays at the end as the text grows. */
	enum prompt prompt;
	char file_name[PATH_MAX];

	/* Drawing sets these two. */
	size_t shown_lines;
	size_t last_page_offset;
};

/* What the caller has to do after a key, besides drawing. */
enum errand {
	ERRAND_NONE,
	ERRAND_NEW_SHEET,
	ERRAND_REPAINT,
	ERRAND_SAVE,
	ERRAND_REPLACE, /* Save, though the file exists. */
	ERRAND_QUIT,
};

/* Borrows the options and the sheet. */
void browser_init(struct browser *browser, const struct top_options *options,
		  const struct sheet *sheet);

/* Takes a byte, or one of ncurses' KEY_ codes. */
enum errand browser_press(struct browser *browser, int key);
/* Call it when the sheet has changed. */
void browser_find_cursor(struct browser *browser);

static inline struct stop *browser_stop(struct browser *browser)
{
	return &browser->trail[browser->depth];
}

/* What is saved must be what was on the screen, so the samples hold still meanwhile too. */
static inline bool browser_holds_still(const struct browser *browser)
{
	return browser->is_paused || browser->prompt == PROMPT_FILE_NAME ||
	       browser->prompt == PROMPT_REPLACE;
}

extern const char browser_help[];

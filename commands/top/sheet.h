/*
 * What one screen shows. The viewer writes it, and the process that holds the terminal reads it. It
 * is all numbers and texts of fixed size, so reading it takes no parsing.
 */
#pragma once

#include "commands/top/figures.h"

enum {
	MAX_SHEET_ROWS = 1000,
	ROW_TEXT_SIZE = 472,
	MAX_ADVICE_LINES = 12,
	ADVICE_LINE_SIZE = 1024,
};

struct sheet_row {
	uint64_t key; /* Tells it from the sheet's other rows, and is the same on the next sheet. */
	uint64_t subject; /* As struct place has it; 0 if the row leads nowhere. */
	uint64_t self;
	uint64_t total;
	uint32_t kind; /* enum box_kind */
	uint16_t indent;
	uint16_t begins_branch;
	char text[ROW_TEXT_SIZE];
};

struct sheet_heading {
	char title[TITLE_SIZE];
	struct figures figures;
	uint64_t all; /* What the rows' counts are shares of. */
	uint32_t row_count;
	uint32_t unlisted_rows;
	uint32_t has_language;
	uint32_t advice_count;
	char advice[MAX_ADVICE_LINES][ADVICE_LINE_SIZE];
};

struct sheet {
	struct sheet_heading heading;
	struct sheet_row rows[MAX_SHEET_ROWS];
};

/* Trusts nothing in the file, and makes each text inert. On failure the sheet is left empty. */
int sheet_read(struct sheet *sheet, int fd);
void sheet_clear(struct sheet *sheet);

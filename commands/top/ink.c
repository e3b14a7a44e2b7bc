#include "commands/top/ink.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "base/text.h"

enum {
	MAX_TEXT_SIZE = 4096
};

void ink_init(void)
{
	const char *no_color = getenv("NO_COLOR");

	if ((no_color && no_color[0]) || !has_colors() || start_color() != OK ||
	    use_default_colors() != OK)
		return;
	/* These can be read on a dark ground and on a light one. */
	init_pair(INK_WARNING, COLOR_RED, -1);
	init_pair(INK_KERNEL, COLOR_MAGENTA, -1);
	init_pair(INK_LANGUAGE, COLOR_GREEN, -1);
}

static void choose(enum ink ink)
{
	attr_t weight = ink == INK_BAR				? A_REVERSE :
			ink == INK_STRONG || ink == INK_WARNING ? A_BOLD :
								  A_NORMAL;

	attr_set(weight, (short)(ink >= INK_WARNING && COLOR_PAIRS > (int)ink ? ink : 0), NULL);
}

struct glyph {
	wchar_t character;
	size_t size;
	int width;
};

/* What the terminal's character set lacks becomes one '?'. */
static struct glyph first_glyph(const char *text)
{
	struct glyph glyph = { .size = 1 };

	while ((text[glyph.size] & 0xc0) == 0x80)
		glyph.size++;
	if (mbrtowc(&glyph.character, text, glyph.size, &(mbstate_t){ 0 }) != glyph.size ||
	    wcwidth(glyph.character) < 0)
		glyph.character = '?';
	glyph.width = wcwidth(glyph.character);
	return glyph;
}

size_t ink_fit(const char *text, int columns)
{
	size_t size = 0;

	while (text[size]) {
		struct glyph glyph = first_glyph(text + size);

		columns -= glyph.width;
		if (columns < 0)
			break;
		size += glyph.size;
	}
	return size;
}

int ink_width(const char *text)
{
	int width = 0;

	for (struct glyph glyph; *text; text += glyph.size) {
		glyph = first_glyph(text);
		width += glyph.width;
	}
	return width;
}

void pen_write(struct pen *pen, enum ink ink, const char *text)
{
	char inert[MAX_TEXT_SIZE];

	if (move(pen->line, pen->column) != OK)
		return;
	text_copy_inert(inert, sizeof(inert), text);

	int room = COLS - pen->column;
	bool is_cut = inert[ink_fit(inert, room)];
	size_t size = ink_fit(inert, room - is_cut);
	struct glyph glyph;

	choose(ink);
	for (size_t at = 0; at < size; at += glyph.size) {
		glyph = first_glyph(inert + at);
		addnwstr(&glyph.character, 1);
		pen->column += glyph.width;
	}
	if (is_cut) {
		addch('>');
		pen->column = COLS;
	}
}

void pen_print(struct pen *pen, enum ink ink, const char *format, ...)
{
	char text[MAX_TEXT_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	pen_write(pen, ink, text);
}

void pen_fill(struct pen *pen, enum ink ink)
{
	choose(ink);
	for (; pen->column < COLS; pen->column++)
		mvaddch(pen->line, pen->column, ' ');
}

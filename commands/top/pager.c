#include "commands/top/pager.h"

#include <curses.h>
#include <string.h>

#include "base/text.h"
#include "commands/top/ink.h"

enum {
	MAX_LINE_SIZE = 2048
};

struct walk {
	struct pager_area area;
	size_t offset;
	size_t count; /* Of the wrapped lines so far. */
};

/* Breaks after a word if there is one, and always takes something. */
static size_t next_break(const char *line)
{
	size_t size = ink_fit(line, COLS) ?: ink_fit(line, 2);
	const char *blank = line[size] ? memrchr(line, ' ', size) : NULL;

	return blank ? (size_t)(blank + 1 - line) : size;
}

static void walk_line(struct walk *walk, const char *text, size_t length)
{
	char given[MAX_LINE_SIZE], inert[MAX_LINE_SIZE - 1];
	size_t size = 0;

	for (; size < length && size + 1 < sizeof(given); size++)
		given[size] = (char)(text[size] == '\t' || text[size] == '\r' ? ' ' :
				     text[size]				      ?:
										'?');
	given[size] = '\0';
	text_copy_inert(inert, sizeof(inert), given);

	const char *rest = inert;
	do {
		size_t shown = walk->count - walk->offset;

		size = next_break(rest);
		if (walk->count++ >= walk->offset && shown < walk->area.line_count)
			pen_print(&(struct pen){ .line = walk->area.first_line + (int)shown },
				  INK_PLAIN, "%.*s", (int)size, rest);
		rest += size;
	} while (*rest);
}

static void walk_text(struct walk *walk, const char *text, size_t size)
{
	for (size_t at = 0, length; at < size; at += length + 1) {
		const char *end = memchr(text + at, '\n', size - at);

		length = end ? (size_t)(end - text) - at : size - at;
		walk_line(walk, text + at, length);
	}
}

size_t pager_draw(const char *text, size_t size, struct pager_area area, size_t offset)
{
	struct walk counting = { 0 };

	walk_text(&counting, text, size);

	size_t last = counting.count > area.line_count ? counting.count - area.line_count : 0;
	walk_text(&(struct walk){ area, .offset = offset < last ? offset : last }, text, size);
	return last;
}

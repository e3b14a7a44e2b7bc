/* Puts text on ncurses' screen. It never passes the right edge, and no text is taken for a code. */
#pragma once

#include <stddef.h>

enum ink {
	INK_PLAIN,
	INK_STRONG,
	INK_BAR,
	INK_WARNING,
	INK_KERNEL,
	INK_LANGUAGE,
};

/* Call it once the terminal is open. It heeds NO_COLOR. */
void ink_init(void);

/* Where the next text goes. A line outside the screen takes text, and shows nothing. */
struct pen {
	int line;
	int column;
};

/* Text that does not fit ends in '>'. */
void pen_write(struct pen *pen, enum ink ink, const char *text);
void pen_print(struct pen *pen, enum ink ink, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* Fills the rest of the line with blanks. */
void pen_fill(struct pen *pen, enum ink ink);

/* These two take inert text. The first returns how many of its bytes fit in the columns. */
size_t ink_fit(const char *text, int columns);
int ink_width(const char *text);

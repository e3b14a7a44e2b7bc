/* Lays out the screen: a heading, the rows or a page, and a line at the foot. */
#pragma once

#include "commands/top/browser.h"
#include "commands/top/held_text.h"

/* All is borrowed. No text is NULL; "" is none. */
struct drawing {
	struct browser *browser;
	const char *state; /* Why the figures are not those of now. */
	const char *failure; /* Why there is no sheet. */
	const char *news; /* The latest message. */
	const struct held_text *messages;
	const struct held_text *output;
};

void drawing_show(const struct drawing *drawing);

/* Finds where a script's lines begin: the worker for a small source, and the opener for the rest.
 */
#pragma once

#include <linux/types.h>
#include <stddef.h>

enum {
	LINE_SEPARATOR = 0x2028,
	PARAGRAPH_SEPARATOR = 0x2029,
};

/* To begin, `starts` has one line, at 0. It needs room for one more with each character. */
struct line_counter {
	__u32 *starts;
	size_t count;
	__u32 position;
	unsigned last_character;
};

/* JavaScript has four characters that end a line, and CR LF counts once. */
static inline void count_character(struct line_counter *lines, unsigned character)
{
	lines->position++;
	if (character == '\n' && lines->last_character == '\r')
		lines->starts[lines->count - 1]++;
	else if (character == '\n' || character == '\r' || character == LINE_SEPARATOR ||
		 character == PARAGRAPH_SEPARATOR)
		lines->starts[lines->count++] = lines->position;
	lines->last_character = character;
}

/* Draws a page of text, with long lines wrapped. */
#pragma once

#include <stddef.h>

struct pager_area {
	int first_line;
	size_t line_count;
};

/*
 * The text may be anything. The first `offset` wrapped lines are left out, but no more than still
 * fills the area. Returns that largest offset.
 */
size_t pager_draw(const char *text, size_t size, struct pager_area area, size_t offset);

/* A function's time on each line of its source. */
#pragma once

#include "output/function_totals.h"

struct line_share {
	uint32_t line; /* Zero for the function's code that has none. */
	uint64_t self;
	uint64_t total; /* With the calls that the line makes, inlined ones too. */
	const char *text; /* In the listing, up to a '\n'; NULL if it has none for this line. */
};

/* A zeroed list is empty. */
struct line_shares {
	VECTOR(struct line_share) rows; /* In order: each line that has text or samples. */
	uint64_t self; /* The function's, in this file. */
	uint64_t total;
};

void line_shares_release(struct line_shares *shares);

/*
 * Fills an empty list, from the report's tree CALLS_BY_LINE and that tree's function_totals.
 * Returns 0 or -ENOMEM.
 */
int line_shares_fill(struct line_shares *shares, const struct report *report,
		     const struct source_listing *listing, const struct call_tree *lines,
		     const struct function_total *totals);

/* The lists that a report's table options ask for, which text and JSON then spell out. */
#pragma once

#include "output/table/changes.h"
#include "output/table/line_shares.h"
#include "output/table/outline.h"
#include "output/table/ranking.h"
#include "output/table/waits.h"

/* A list that was not asked for is empty. */
struct tables {
	const struct report *report;
	uint64_t all; /* The profile's total; in a comparison, the new side's. */
	/* These lists are there unless a tree, callers or source is asked for in their place. */
	bool has_overview;
	struct ranking roots;
	struct ranking frames;
	struct ranking language;
	/* Of a heap: by all the bytes that they allocated, which are `all_allocated`. */
	struct ranking allocators;
	uint64_t all_allocated;
	struct wait_list waits[PROFILE_STATE_COUNT];
	struct wait_list wakers;
	struct change_list changes[FUNCTION_TIME_COUNT];

	struct outline calls;
	/* One for each function that matches, the heaviest first. */
	VECTOR(struct outline) callers;
	size_t unlisted_callers; /* How many more match. */
	VECTOR(struct line_shares) sources; /* One for each of the report's listings. */

	/* The waits and the language's functions are of the first, and all else of `subjects`. */
	struct call_tree functions;
	struct call_tree other_subjects;
	const struct call_tree *subjects;
};

/* Returns 0, -ENOMEM, or -E2BIG for a costly pattern. The tables need their release either way. */
int tables_init(struct tables *tables, const struct report *report);
void tables_release(struct tables *tables);

/* How many of a list's rows to show, where the list would by itself show `usual`. */
size_t tables_shown_rows(const struct tables *tables, size_t count, size_t usual);

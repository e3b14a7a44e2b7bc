/* The text of chosen functions, for the formats that show each line's share. */
#pragma once

#include "output/view.h"

struct error;

/* One function's lines in one file. Its strings are on the heap, and inert. */
struct source_listing {
	uint32_t function; /* This and `file` are strings of the profile, as a frame has them. */
	uint32_t file;
	uint32_t task; /* One that ran it. */
	uint64_t amount; /* With its callees. */
	uint32_t start_line; /* Where it is defined; or 0. Lines count from 1. */
	uint32_t lowest_line; /* Of those that have samples. */
	uint32_t highest_line;

	uint32_t first_line; /* Of the text. */
	char *text; /* Lines that each end in '\n' and have no tabs; NULL if it could not be read.
		     */
	char *caveat; /* Why there is no text, or why it may not be what ran; or NULL. */
};

struct source_listings {
	VECTOR(struct source_listing) list; /* The function with the most time comes first. */
	size_t matching; /* How many there would be with no limit. */
	bool has_match; /* A function matches, even if it has no file or line. */
};

void source_listings_deinit(struct source_listings *listings);
#define source_listings_release source_listings_deinit /* For SCOPED(source_listings). */

/*
 * Adds a listing with no text for each sampled function whose name matches, up to a limit. Fails as
 * pattern_find does.
 */
int source_listings_choose(struct source_listings *listings, const struct profile *profile,
			   const struct view *view, struct pattern *pattern, struct error *err);

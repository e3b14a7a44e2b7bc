/*
 * Short stacks that --focus and --ignore treat as they would the real ones.
 *
 * A timeline needs to know only whether a stack passes. So all stacks in which the same patterns
 * match become one. Its frames are the first names that were seen to match in each way.
 */
#pragma once

#include "base/error.h"
#include "output/narrow.h"

enum {
	STAND_IN_COUNT = (MATCH_FOCUS | MATCH_IGNORE) + 1
};

/* Set the first field. Matches are the bits of enum name_match. */
struct stand_ins {
	const struct narrowing *narrowing;

	struct error failure; /* Why a pattern could not be run; or "". */
	struct intern_table names; /* That have been tried. It is emptied when it grows large. */
	VECTOR(uint8_t) name_matches;
	/* For each set of matches, a stack in the result that has just those; or 0 so far. */
	uint32_t stacks[STAND_IN_COUNT];
	VECTOR(uint8_t) location_matches, stack_matches; /* For those of the source. */
};

void stand_ins_release(struct stand_ins *stand_ins);

/*
 * For each stack of a source in which each location is one frame, gives its stand-in in `to`.
 * Returns false when memory runs out, or there is a failure.
 */
bool stand_ins_find(struct stand_ins *stand_ins, const struct profile *from, struct profile *to,
		    uint32_t *out);

/* The text of chosen functions, for the formats that show each line's share. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

/* One function's lines in one file. Its strings are on the heap, and inert. */
struct source_listing {
	uint32_t function; /* This and `file` are strings of the profile, as a frame has them. */
	uint32_t file;
	uint32_t first_line; /* Counts from 1. */
	char *text; /* Lines that each end in '\n' and have no tabs; NULL if it could not be read.
		     */
	char *caveat; /* Why there is no text, or why it may not be what ran; or NULL. */
};

struct source_listings {
	VECTOR(struct source_listing) list; /* The function with the most time comes first. */
};

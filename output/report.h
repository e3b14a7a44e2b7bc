/* All that a writer is given. Everything in it is borrowed. */
#pragma once

#include "output/comparison.h"
#include "output/source_listing.h"
#include "output/view.h"

struct gate;

struct report {
	const struct profile *profile;
	const struct view *view;
	/* If set, the profile is the comparison's, and holds both sides. */
	const struct comparison *comparison;
	/* Both are inert text, and may be NULL. The summary is lines on how far to trust it. */
	const char *title;
	const char *summary;
	const struct source_listings *sources; /* NULL unless they were asked for. */
	const struct gate *gate; /* Likewise. */
};

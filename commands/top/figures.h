/* How much a window holds and how far to trust it, as numbers and as the lines that tell them. */
#pragma once

#include "commands/top/options.h"

enum {
	FIGURES_LINE_SIZE = 256,
	TITLE_SIZE = 256,
};

struct figures {
	/* Of the whole window, since nobody knows whose samples were lost. */
	uint64_t duration_ms;
	uint64_t taken;
	uint64_t lost;
	/* Of the part that is shown. */
	uint64_t samples; /* On a CPU, or of an event. */
	uint64_t weights[PROFILE_STATE_COUNT];
	uint64_t verdicts[PROFILE_VERDICT_COUNT];
};

/* Sets those that are of the part that is shown. */
void figures_count(struct figures *figures, const struct profile *profile);

/*
 * What a weight comes to while the window lasts: a percentage of one CPU, an average number of
 * threads, or events a second.
 */
double figures_load(const struct figures *figures, const struct top_options *options,
		    double weight);
uint64_t figures_weight(const struct figures *figures);

/* These return `out`. The last gives "" if nothing is left out. */
const char *figures_tell_trust(const struct figures *figures, const struct top_options *options,
			       char out[FIGURES_LINE_SIZE]);
const char *figures_tell_load(const struct figures *figures, const struct top_options *options,
			      char out[FIGURES_LINE_SIZE]);
const char *figures_tell_omissions(const struct top_options *options, const struct outlook *outlook,
				   char out[FIGURES_LINE_SIZE]);

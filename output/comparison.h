/* Two profiles made into one, with names that line up across builds, and the scale between them. */
#pragma once

#include <math.h>

#include "output/view.h"

struct error;

enum side {
	SIDE_BASELINE,
	SIDE_NEW,
	SIDE_COUNT,
};

enum normalization {
	NORMALIZE_AUTO, /* By time if both profiles tell it, and otherwise not at all. */
	NORMALIZE_TIME,
	NORMALIZE_SHARE,
	NORMALIZE_NONE,
};

enum {
	/* Among a thousand functions that did not change, about three pass this by chance. */
	NOISE_DEVIATIONS = 3,
	COMPARISON_TEXT_SIZE = 1280,
};

struct comparison {
	/* Its only column is the count to show. A key's is_baseline tells its side. */
	struct profile profile;
	struct view view; /* To be used with it. */
	uint64_t totals[SIDE_COUNT];
	double counts_per_sample[SIDE_COUNT];
	double scale; /* A baseline count times this is comparable with a new one. */
	char text[COMPARISON_TEXT_SIZE]; /* Lines that give both totals, the scale's reason, and
					    caveats. */
};

/* Each side has its own view. The comparison needs its deinit either way. */
int comparison_init(struct comparison *comparison, const struct profile *const profiles[SIDE_COUNT],
		    const struct view views[SIDE_COUNT], enum normalization normalization,
		    struct error *err);
void comparison_deinit(struct comparison *comparison);

/* These take a baseline count that has not been scaled. */
static inline double comparison_change(const struct comparison *comparison, uint64_t before,
				       uint64_t after)
{
	return (double)after - comparison->scale * (double)before;
}

/* Counts of samples are taken to be Poisson's. */
static inline bool comparison_is_noise(const struct comparison *comparison, uint64_t before,
				       uint64_t after)
{
	double variance = (double)after * comparison->counts_per_sample[SIDE_NEW] +
			  (double)before * comparison->counts_per_sample[SIDE_BASELINE] *
				  comparison->scale * comparison->scale;

	return fabs(comparison_change(comparison, before, after)) <=
	       NOISE_DEVIATIONS * sqrt(variance);
}

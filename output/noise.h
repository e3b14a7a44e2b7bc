/* Estimates of how much a comparison's counts vary by chance. */
#pragma once

#include "output/comparison.h"

/* How many of the profile's `total` counts one independent sample stands for. */
double noise_counts_per_sample(const struct profile *profile, uint64_t total);

/*
 * Fills in the spreads of a comparison that has its profile and its scale. `run_scales` has a scale
 * for each run of the baseline alone, and the new side is the sum of `new_runs`. Returns false when
 * memory runs out.
 */
bool noise_measure_spreads(struct comparison *comparison, const double *run_scales,
			   uint32_t new_runs);

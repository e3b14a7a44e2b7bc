/* Estimates of how much a comparison's counts vary by chance. */
#pragma once

#include "output/comparison.h"

/*
 * For a profile that does not tell its period. A tool that writes times multiplies each count of
 * samples by the same number, which then divides them all. Returns that number, or 1.
 */
uint64_t noise_guess_period(const struct profile *profile);
/* How many of the profile's `total` counts one independent sample stands for. */
double noise_counts_per_sample(const struct profile *profile, uint64_t total, size_t baseline_runs);

/*
 * Fills in the spreads of a comparison that has its profile and its scale. `run_scales` has a scale
 * for each run of the baseline alone, and the new side is the sum of `new_runs`. Returns false when
 * memory runs out.
 */
bool noise_measure_spreads(struct comparison *comparison, const double *run_scales,
			   uint32_t new_runs);

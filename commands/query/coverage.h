/* When sampling was on, by a profile's spans. */
#pragma once

#include "commands/shared/when.h"
#include "output/profile.h"

/* The others need this first. Returns the samples that were lost in the spans. */
uint64_t coverage_sort(struct profile *profile);
/* How much of the time was sampled. What a clock went over twice counts twice. */
int64_t coverage_ms(const struct profile *profile, int64_t start_ms, int64_t end_ms);
void coverage_log_gaps(const struct profile *profile, struct time_range range);
/* Tells of pauses too brief to be listed as gaps, and of time that is stored twice. */
void coverage_log_seams(const struct profile *profile);

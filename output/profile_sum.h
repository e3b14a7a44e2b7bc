/* Several whole profiles, added up into one. */
#pragma once

#include "output/profile.h"

/* Whether profile_sum can add the two: they have the same columns, and so the same unit. */
bool profiles_add_up(const struct profile *a, const struct profile *b);

/*
 * Fills an empty profile. If the parts were sampled at different rates, `period` gets the weight of
 * a sample at the highest, for a view's weight_per_count; otherwise 0. Returns 0, -ENOMEM, or
 * -EFBIG if the sum is too large.
 */
int profile_sum(struct profile *sum, const struct profile *parts, size_t count, uint64_t *period);

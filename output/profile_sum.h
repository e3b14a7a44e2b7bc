/* Several whole profiles, added up into one. */
#pragma once

#include "output/profile.h"

/* Whether profile_sum can add the two: they have the same columns, and so the same unit. */
bool profiles_add_up(const struct profile *a, const struct profile *b);

/*
 * Fills an empty profile. If the parts were sampled at different rates, its counts are scaled to
 * the highest, and `is_scaled` says so. Returns 0, -ENOMEM, or -EFBIG if the sum is too large.
 */
int profile_sum(struct profile *sum, const struct profile *parts, size_t count, bool *is_scaled);

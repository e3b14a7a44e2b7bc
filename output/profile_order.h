/*
 * Puts a profile's locations, stacks, tasks and keys in an order that follows from what they are,
 * and not from when they were added. Writers settle ties by that order, so the same samples then
 * give the same output, however they were read.
 */
#pragma once

#include "base/tree_order.h"
#include "output/profile.h"

/* For a profile that a merger filled. Returns false when memory runs out, and it is then spoilt. */
bool profile_put_in_order(struct profile *profile);

/* Renumbers the stacks, and nothing that refers to them. The table is left without its index. */
bool profile_move_stacks(struct profile *profile, const struct tree_place *places);

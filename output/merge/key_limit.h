/*
 * Keeps a merger's keys within its selection's `max_keys`, by telling fewer samples apart.
 *
 * Each step only joins keys, and the steps come in a fixed order. So the result is the same in
 * whatever order, and in whatever sums, the samples arrive.
 */
#pragma once

#include "output/merge.h"

/* Needs both locks. Returns false when memory runs out. */
bool merger_limit_keys(struct merger *merger);

/*
 * The way to merge one of many blocks into a result that may be far larger than the CPU's caches.
 * Samples that share a key are summed into rows first, and each of the result's tables is searched
 * in batches, so that the waits for memory overlap.
 */
#pragma once

#include "output/merge/source.h"

bool merge_suits_batches(const struct merge *merge);
/* Call it with names_lock held. It lets go of that. */
void merge_in_batches(struct merge *merge);

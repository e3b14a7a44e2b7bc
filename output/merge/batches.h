/*
 * The way to merge one of many sources into a result that may be far larger than the CPU's caches.
 *
 * Samples that share a key are summed into rows first, which needs no lock. Then each of the
 * result's tables is searched in batches, so that the waits for memory overlap.
 */
#pragma once

#include "output/merge/source.h"

enum sample_order {
	SAMPLES_BY_TIME, /* As a block has them. */
	SUMS_BY_STACK, /* Each is a sum over many ticks. Those of a stack come together. */
};

/*
 * Adds the samples that the source has now. Each of its locations must be one frame. It can be
 * called again when the source has been given other samples.
 */
void merge_in_batches(struct merge *merge, enum sample_order order);

/* Adds to the result the stacks and names that a merge's rows need, in batches. */
#pragma once

#include "output/merge/source.h"

/* Gives each row the result's number for its stack. Call it with no lock held. */
void merge_renumber_stacks(struct merge *merge);

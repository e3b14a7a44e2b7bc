/* Keeps the mappings of all of a tracker's processes within its limit. */
#pragma once

#include "daemon/pipeline/tracker.h"

size_t mapping_budget_used(const struct tracker *tracker);

/*
 * Brings their number down to the goal. The processes that have the most are thinned first. If that
 * is not enough, whole processes are left to be read again, the idle ones first.
 */
void mapping_budget_shed(struct tracker *tracker, size_t goal);

/* Sheds if the limit is near. It is cheap enough to call before each change. */
void mapping_budget_keep(struct tracker *tracker);

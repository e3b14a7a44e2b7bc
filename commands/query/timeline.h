/* The cores in use over time, with the top consumer of each interval. */
#pragma once

#include <stdio.h>

#include "commands/shared/when.h"
#include "output/view.h"

/* Gives an empty profile the round interval that shows the range in at most so many ticks. */
void timeline_prepare(struct profile *profile, struct time_range range, int max_ticks);
/* Returns 0 or -ENOMEM. */
int timeline_write(const struct profile *profile, const struct view *view, struct time_range range,
		   FILE *stream);

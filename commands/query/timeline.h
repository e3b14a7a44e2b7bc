/* The cores in use over time, with the top consumer of each interval. */
#pragma once

#include <stdio.h>

#include "commands/shared/when.h"
#include "output/report.h"

/* Gives an empty profile the round interval that shows the range in at most so many ticks. */
void timeline_prepare(struct profile *profile, struct time_range range, int max_ticks);
/* Both return 0 or -ENOMEM. The text is empty if the range is. */
int timeline_write(const struct report *report, struct time_range range, FILE *stream);
int timeline_write_json(const struct report *report, struct time_range range, FILE *stream);

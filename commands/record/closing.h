/* The last lines of `record` at a terminal: where the time went, and what to type next. */
#pragma once

#include "commands/shared/destination.h"
#include "commands/shared/options.h"

/* `profiles` are the outputs that `options` describes. Returns 0 or -ENOMEM. */
int closing_write(const struct report *report, const struct view_options *options,
		  const struct destinations *profiles, FILE *stream);

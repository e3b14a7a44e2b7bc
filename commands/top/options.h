/* The command line of `cairn top`. Its strings are borrowed from argv. */
#pragma once

#include "commands/shared/sampling_options.h"
#include "commands/top/outlook.h"

struct top_options {
	struct sampling_options sampled;
	struct view_options output;
	unsigned window_seconds; /* Zero if it was not given. */
};

/* Returns as options_read does. The options need their deinit either way. */
int top_options_read(struct top_options *options, int argc, char **argv);
void top_options_deinit(struct top_options *options);

/* What is shown first. */
struct outlook top_options_outlook(const struct top_options *options);

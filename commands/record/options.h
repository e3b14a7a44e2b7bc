/* The command line of `cairn record`. Its strings are borrowed from argv. */
#pragma once

#include "commands/shared/sampling_options.h"

struct record_options {
	struct sampling_options sampled;
	struct view_options output;
	const char *stats_path;
	double max_slowdown; /* 1 stands for twice the CPU time. */
	bool has_max_slowdown;
};

/* Returns as options_read does. The options need their deinit either way. */
int record_options_read(struct record_options *options, int argc, char **argv);
void record_options_deinit(struct record_options *options);

/* The command line of `cairn record`. Its strings are borrowed from argv. */
#pragma once

#include "commands/shared/options.h"
#include "daemon/capture/sampler.h"
#include "daemon/pipeline/pipeline.h"

struct record_options {
	/* Exactly one target is given among these three. */
	struct target_options target;
	bool all;
	char **command;

	bool keep_root;
	uint64_t duration_ns; /* Zero for no limit. */
	enum capture capture;
	struct sampled_event event;
	unsigned rate_hz;
	uint64_t min_wait_ns;

	struct view_options output;
	const char *stats_path;

	struct pipeline_options pipeline;
};

/* Returns as options_read does. The options need their deinit either way. */
int record_options_read(struct record_options *options, int argc, char **argv);
void record_options_deinit(struct record_options *options);

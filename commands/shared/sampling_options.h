/* What to sample and how, for `record` and `top`. Strings are borrowed from argv. */
#pragma once

#include "commands/shared/capture_option.h"
#include "daemon/pipeline/pipeline.h"

struct sampling_options {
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

	struct pipeline_options pipeline;
};

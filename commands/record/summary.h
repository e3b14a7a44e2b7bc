/* How far to trust a profile: a few lines for people, and the same as JSON. */
#pragma once

#include "daemon/capture/sampler.h"
#include "daemon/pipeline/tally.h"

struct summary {
	/* Both of a pipeline that has finished. */
	const struct profile *profile;
	const struct tally *tally;
	uint64_t lost; /* In the kernel and in the pipeline. */
	uint64_t elapsed_ns;
	uint64_t throttled_ns; /* By a CPU quota. */
	bool has_waits;
	struct sampled_event event;
	const struct sampler *sampler;
	unsigned rate_hz;
	unsigned worker_restarts;
};

void summary_write_text(const struct summary *summary, FILE *stream);
/* Returns 0 or -errno. */
int summary_write_json(const struct summary *summary, FILE *stream);

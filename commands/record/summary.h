/* How far to trust a profile: a few lines for people, and the same as JSON. */
#pragma once

#include "commands/shared/shortfalls.h"
#include "daemon/capture/sampler.h"
#include "daemon/pipeline/tally.h"
#include "daemon/run/heap/figures.h"

struct summary {
	/* Both of a pipeline that has finished. */
	const struct profile *profile;
	const struct tally *tally;
	const struct shortfalls *shortfalls; /* Of the profile before it was narrowed. */
	uint64_t lost; /* In the kernel and in the pipeline. */
	uint64_t elapsed_ns;
	uint64_t throttled_ns; /* By a CPU quota. */
	bool has_waits;
	bool is_root;
	struct sampled_event event;
	const struct sampler *sampler;
	unsigned rate_hz;
	unsigned worker_restarts;
	bool runs_command;

	const volatile struct heap_figures *heap; /* NULL in any other mode. */
	struct profile_value heap_total; /* Before any option changed the profile. */
	bool shows_allocated;
};

void summary_write_text(const struct summary *summary, FILE *stream);
/* Returns 0 or -errno. */
int summary_write_json(const struct summary *summary, FILE *stream);

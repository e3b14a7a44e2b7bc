/*
 * A worker wrote the history, and a target may have taken that worker over. So a confined process
 * decodes it and makes the outputs, and this one only opens files for it.
 */
#pragma once

#include "commands/shared/debug_sources.h"
#include "commands/shared/destination.h"
#include "daemon/host/target_access.h"
#include "output/history/store.h"

struct decoder_job {
	struct store *store;
	struct destinations *destinations;
	/* It uses those two as any process would. Returns the exit status, or -errno. */
	int (*run)(void *context, const struct target_access *host, struct error *err);
	void *context;
	const struct debug_sources *debug_sources; /* What else `host` may open for it. */
	bool reads_source;
};

/* Returns as `run` does. */
int decoder_run(const struct decoder_job *job, struct error *err);

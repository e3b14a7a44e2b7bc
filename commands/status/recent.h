/*
 * What the history holds of the last moments. The daemon's own counts run from its start, and so
 * cannot tell losses now from losses last week.
 */
#pragma once

#include "output/history/store.h"

struct recent_history {
	int64_t covered_ms; /* The time in which sampling was on. */
	uint64_t samples;
	uint64_t lost;
};

/* A worker wrote the blocks, so a confined process decodes them. */
int recent_history_read(const struct store *store, int64_t since_ms, int64_t until_ms,
			struct recent_history *out, struct error *err);

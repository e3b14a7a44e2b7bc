/* Makes a rollup from a store's closed segments, and from its shorter rollups where it can. */
#pragma once

#include "output/history/store.h"

struct rollup_limits {
	uint64_t max_bytes;
	uint32_t max_rows; /* That are added up in memory at once. */
};

/*
 * Returns 0 or -errno. It refuses, with -EBADMSG, a time of which a query would give a warning,
 * since a rollup would hide that. With -EFBIG the rollup would be larger than the limit.
 */
int rollup_build(const struct store *store, const struct store_rollup *rollup,
		 struct rollup_limits limits, int output_fd);

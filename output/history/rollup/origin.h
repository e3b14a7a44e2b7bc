/* Whether a rollup was made from the segments that a store has now: the closed ones of its time. */
#pragma once

#include "output/history/rollup/file.h"

/* A hash of their names, sizes and ctimes. It needs only the listing. */
uint64_t rollup_stamp(const struct store *store, const struct store_rollup *rollup);
/* A hash of their names and bytes. Returns 0 or -errno. */
int rollup_hash_contents(const struct store *store, const struct store_rollup *rollup,
			 uint64_t *out);

/* A copy of a store has other ctimes. Its segments are then read, but still not decoded. */
bool rollup_is_current(const struct store *store, const struct store_rollup *rollup,
		       struct rollup_origin origin);

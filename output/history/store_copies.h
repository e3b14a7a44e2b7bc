/*
 * Finds segments that only repeat another, as when a file is copied or restored under a new number.
 *
 * Times alone cannot tell: after the clock is set back, two segments rightly cover the same time.
 * Nor can bytes, since one of the two may have been compacted. So their samples are compared.
 */
#pragma once

#include "output/history/store.h"

struct copy_finder {
	const struct store *store;
	/* One for each segment. They are kept because an open segment must be read for its times.
	 */
	VECTOR(struct store_extent) extents;
};

/* Borrows the store. Returns false when memory runs out, and needs its release either way. */
bool copy_finder_init(struct copy_finder *finder, const struct store *store);
void copy_finder_release(struct copy_finder *finder);

/*
 * Returns a segment that holds all that the one at `index` does, or NULL. Of equal ones, the first
 * is the original. It decodes only segments whose times lie within one another's. Two threads may
 * call it at once.
 */
const struct store_segment *copy_finder_original(const struct copy_finder *finder, size_t index);

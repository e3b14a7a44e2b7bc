#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Sorts items that begin with a uint64_t key, and keeps the order of equal ones. For large tables
 * of addresses it is several times quicker than qsort. Returns false if memory runs out.
 */
bool sort_by_key(void *items, size_t count, size_t item_size);

/* An item for sort_by_key that stands for a row of some table. */
struct keyed_id {
	uint64_t key;
	uint32_t id;
};

/* Both machines are little-endian, so the rank is the high half of a key. */
struct ranked_id {
	uint32_t id;
	uint32_t rank;
};

/* The same, by rank alone. To sort by several things, rank and sort by each, the first one last. */
bool sort_by_rank(struct ranked_id *items, size_t count);

/* Fixed and sorted arrays. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))

static inline int compare_u64(uint64_t left, uint64_t right)
{
	return (left > right) - (left < right);
}

/* The next two work on items that begin with a uint64_t key. */
static inline int compare_keys(const void *left, const void *right)
{
	return compare_u64(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Returns how many of the sorted items have a key of at most `key`. */
static inline size_t count_keys_up_to(const void *items, size_t count, size_t item_size,
				      uint64_t key)
{
	const char *bytes = items;
	size_t low = 0;
	uint64_t found;

	if (!count)
		return 0;
	/* No branch could be predicted here, so there is none, and both next items are fetched. */
	for (; count > 1; count -= count / 2) {
		size_t middle = low + count / 2;

		__builtin_prefetch(bytes + (low + count / 4) * item_size);
		__builtin_prefetch(bytes + (middle + count / 4) * item_size);
		memcpy(&found, bytes + middle * item_size, sizeof(found));
		low = found <= key ? middle : low;
	}
	memcpy(&found, bytes + low * item_size, sizeof(found));
	return low + (found <= key);
}

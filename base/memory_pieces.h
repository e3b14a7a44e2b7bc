/* A list of places in another process's memory, which are all read in one request. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	MAX_MEMORY_PIECES = 128,
	MAX_PIECES_BYTES = 48 << 10, /* Of all pieces together. */
};

struct memory_pieces {
	uint32_t count;
	struct memory_piece {
		uint64_t address;
		uint64_t size;
	} items[MAX_MEMORY_PIECES];
};

struct piece_contents {
	bool is_read[MAX_MEMORY_PIECES];
	/* Each piece follows the last, whether that was read or not. */
	uint8_t bytes[MAX_PIECES_BYTES];
};

/* Returns their total size, or more than MAX_PIECES_BYTES if they are beyond the limits. */
static inline uint64_t memory_pieces_size(const struct memory_pieces *pieces)
{
	uint64_t total = 0;

	if (pieces->count > MAX_MEMORY_PIECES)
		return UINT64_MAX;
	for (uint32_t i = 0; i < pieces->count; i++)
		if (__builtin_add_overflow(total, pieces->items[i].size, &total))
			return UINT64_MAX;
	return total;
}

/* Many small objects that never move, and are all freed at once. A zeroed arena is empty. */
#pragma once

#include <stddef.h>

struct arena {
	struct arena_chunk *last;
	size_t room; /* In the last chunk. */
	size_t memory;
};

void arena_deinit(struct arena *arena);

/* Returns a copy of the bytes, aligned for a pointer; or NULL when memory runs out. */
void *arena_copy(struct arena *arena, const void *bytes, size_t size);

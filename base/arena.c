#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

enum {
	CHUNK_BYTES = 32 << 10
};

struct arena_chunk {
	struct arena_chunk *previous;
	char bytes[];
};

void arena_deinit(struct arena *arena)
{
	while (arena->last) {
		struct arena_chunk *chunk = arena->last;

		arena->last = chunk->previous;
		free(chunk);
	}
	*arena = (struct arena){ 0 };
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
	size_t padded = size + -size % sizeof(void *);

	if (!arena->last || padded > arena->room) {
		size_t room = padded > CHUNK_BYTES ? padded : CHUNK_BYTES;
		struct arena_chunk *chunk = malloc(sizeof(*chunk) + room);

		if (!chunk)
			return NULL;
		chunk->previous = arena->last;
		*arena = (struct arena){ chunk, room, arena->memory + room };
	}
	arena->room -= padded;
	return memcpy(arena->last->bytes + arena->room, bytes, size);
}

#include "base/heap.h"

#include <malloc.h>

size_t heap_used_bytes(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

bool heap_has_room(void)
{
	/* Volatile, or the compiler would leave out both calls. */
	void *volatile probe = malloc(1 << 20);
	bool has_room = probe;

	free(probe);
	return has_room;
}

#include "commands/query/heap.h"

#include <malloc.h>
#include <stdint.h>
#include <unistd.h>

#include "base/vector.h"

enum {
	HEAP_STEP_BYTES = 64 << 20,
	LARGE_BYTES = 40 << 20,
};

void heap_prepare(void)
{
	/*
	 * Pin the size at which malloc uses mmap. glibc otherwise raises it after a large free, and
	 * tables that then grow in the heap leave holes that stay resident.
	 */
	mallopt(M_MMAP_THRESHOLD, MIN_HUGE_PAGES_BYTES);

	/* Freed small blocks otherwise pile up, and take long to merge at the next large free. */
	mallopt(M_MXFAST, 0);

	/*
	 * Page faults on the smaller tables would take a quarter of a short query. So both threads
	 * share one heap, which is grown now, while that costs nothing, and is given huge pages.
	 */
	char *start = sbrk(0);
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_TOP_PAD, HEAP_STEP_BYTES);

	void *volatile first = malloc(MIN_HUGE_PAGES_BYTES / 2);
	free(first);
	prefer_huge_pages(start, (uintptr_t)sbrk(0) - (uintptr_t)start);
}

void heap_trim_if_large(size_t bytes_in_use)
{
	if (bytes_in_use > LARGE_BYTES)
		malloc_trim(0);
}

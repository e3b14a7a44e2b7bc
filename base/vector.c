#include "base/vector.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Lookups all over a large table spend a third of their time on misses of the TLB. */
void prefer_huge_pages(void *bytes, size_t size)
{
	uintptr_t skip = (uintptr_t)bytes % getpagesize();

	if (size >= MIN_HUGE_PAGES_BYTES)
		madvise((char *)bytes - skip, size + skip, MADV_HUGEPAGE);
}

bool vector_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size)
{
	size_t grown = *capacity + *capacity / 2 + 8;
	if (grown < needed)
		grown = needed;

	void *items;
	memcpy(&items, items_pointer, sizeof(items));
	items = reallocarray(items, grown, item_size);
	if (!items)
		return false;

	prefer_huge_pages(items, grown * item_size);
	memcpy(items_pointer, &items, sizeof(items));
	*capacity = grown;
	return true;
}

void vector_cut(void *items_pointer, size_t *capacity, size_t count, size_t item_size)
{
	void *items;

	memcpy(&items, items_pointer, sizeof(items));
	items = count ? reallocarray(items, count, item_size) : NULL;
	if (!items)
		return;
	memcpy(items_pointer, &items, sizeof(items));
	*capacity = count;
}

/* Never run. Its ELF file is a small seed with a quick path, a slow one, and tail calls. */
#include <stdlib.h>
#include <string.h>

void *refill(size_t size);

static void **spare;

void *malloc(size_t size)
{
	void **block = spare;

	if (size > 1 << 20)
		return NULL;
	if (size > 64 || !block)
		return refill(size);
	spare = *block;
	return block;
}

void *calloc(size_t count, size_t size)
{
	void *block = refill(count * size);

	return block ? memset(block, 0, count * size) : NULL;
}

void free(void *block)
{
	*(void **)block = spare;
	spare = block;
}

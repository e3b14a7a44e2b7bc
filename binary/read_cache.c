#include "binary/read_cache.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	MIN_BLOCKS = 64,
	MAX_BLOCKS = 1024,
	GROWTH = 4,
	BLOCK_STEP = 1024,
	MAX_CACHED_READ = 512, /* Blocks overlap by this much, so one always holds a whole read. */
};

struct cached_block {
	uint64_t offset;
	size_t size; /* Zero in a free one. */
	uint8_t bytes[BLOCK_STEP + MAX_CACHED_READ];
};

static size_t read_file(struct read_cache *cache, int fd, uint64_t offset, void *out, size_t size)
{
	ssize_t count = pread(fd, out, size, (off_t)offset);

	cache->has_new_bytes = true;
	return count < 0 ? 0 : count;
}

static struct cached_block *place_of(const struct read_cache *cache, uint64_t offset)
{
	return &cache->blocks[offset / BLOCK_STEP & (cache->block_count - 1)];
}

static void note_miss(struct read_cache *cache)
{
	struct read_cache old = *cache;
	unsigned count = old.blocks ? old.block_count * GROWTH : MIN_BLOCKS;

	if (count > (cache->may_grow ? MAX_BLOCKS : MIN_BLOCKS) ||
	    ++cache->misses != (old.blocks ? old.block_count : 2 * MIN_BLOCKS))
		return;

	struct cached_block *blocks = calloc(count, sizeof(*blocks));
	if (!blocks)
		return;
	cache->blocks = blocks;
	cache->block_count = count;
	cache->misses = 0;
	for (unsigned i = 0; old.blocks && i < old.block_count; i++)
		if (old.blocks[i].size)
			*place_of(cache, old.blocks[i].offset) = old.blocks[i];
	free(old.blocks);
}

size_t read_cache_read(struct read_cache *cache, int fd, uint64_t offset, void *out, size_t size)
{
	if (!cache->blocks)
		note_miss(cache);
	if (!cache->blocks || size > MAX_CACHED_READ)
		return read_file(cache, fd, offset, out, size);

	struct cached_block *block = place_of(cache, offset);
	size_t skip = offset % BLOCK_STEP;
	if (!block->size || block->offset != offset - skip) {
		note_miss(cache);
		block = place_of(cache, offset);
		block->offset = offset - skip;
		block->size =
			read_file(cache, fd, block->offset, block->bytes, sizeof(block->bytes));
	}
	if (skip >= block->size)
		return 0;
	if (size > block->size - skip)
		size = block->size - skip;
	memcpy(out, block->bytes + skip, size);
	return size;
}

void read_cache_clear(struct read_cache *cache)
{
	free(cache->blocks);
	*cache = (struct read_cache){ .may_grow = cache->may_grow,
				      .has_new_bytes = cache->has_new_bytes };
}

size_t read_cache_memory(const struct read_cache *cache)
{
	return cache->block_count * sizeof(*cache->blocks);
}

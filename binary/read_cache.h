/* Serves small reads of one file from a few blocks in memory. Lookups tend to read neighbours. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed cache is empty. It takes memory only once the file has proved busy. */
struct read_cache {
	struct cached_block *blocks;
	unsigned block_count;
	unsigned misses; /* Since it last grew. */
	bool may_grow; /* To 1.5 MiB, if it keeps missing. The owner may set it. */
	bool has_new_bytes; /* Set by each read that went to the file. The owner may clear it. */
};

/* Returns how many bytes were read. */
size_t read_cache_read(struct read_cache *cache, int fd, uint64_t offset, void *out, size_t size);
void read_cache_clear(struct read_cache *cache);
size_t read_cache_memory(const struct read_cache *cache);

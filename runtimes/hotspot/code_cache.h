/* The blobs that samples have met, and whether each is still there. */
#pragma once

#include "base/arena.h"
#include "base/hash_map.h"
#include "runtimes/hotspot/blob.h"
#include "runtimes/hotspot/code_watch.h"

/* Set the first three fields, and zero the rest. */
struct code_cache {
	struct jvm_memory *memory;
	const struct vm_layout *layout;
	struct arena *arena; /* It holds the blobs. */

	struct code_heaps heaps;
	struct code_watch watch;
	struct hash_map blobs;
	uint64_t last_new_ns; /* The time of the last sample that showed a new blob. */
};

/* Returns false if the JVM has not made its heaps yet. */
bool code_cache_start(struct code_cache *cache, struct probe *probe);
void code_cache_clear(struct code_cache *cache);

/* Returns NULL if no blob is there. One that was known already may need code_cache_recheck. */
struct code_blob *code_cache_find(struct code_cache *cache, uint64_t pc, uint64_t time_ns);

static inline bool blob_needs_recheck(const struct code_cache *cache, const struct code_blob *blob)
{
	return blob->seen_epoch != cache->watch.epoch && blob->safe_truce != cache->watch.truce &&
	       !blob->missed_ns;
}

/* Looks again at up to JVM_MAX_PIECES blobs that ran then. Returns whether any was freed. */
bool code_cache_recheck(struct code_cache *cache, struct code_blob **blobs, size_t count,
			uint64_t time_ns);

/* For a blob's contents, which do not change while it lives. */
static inline struct probe blob_probe(const struct code_cache *cache, const struct code_blob *blob)
{
	return (struct probe){ cache->memory, blob->first_seen_ns, false };
}

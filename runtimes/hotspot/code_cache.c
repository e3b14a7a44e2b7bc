#include "runtimes/hotspot/code_cache.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"

#define CHURN_NS NS_PER_SECOND
/* A blob that is read later than this after the last poll may be of another truce. */
#define POLL_LASTS_NS (20 * NS_PER_MS)

_Static_assert(JVM_MAX_PIECES *MAX_BLOB_HEAD_BYTES + MAX_CLASS_COUNTS_BYTES <= MAX_PIECES_BYTES,
	       "the heads of that many blobs fit in one request");

bool code_cache_start(struct code_cache *cache, struct probe *probe)
{
	cache->watch = (struct code_watch){ cache->memory, cache->layout, .heaps = &cache->heaps };
	code_watch_start(&cache->watch, probe);
	return blob_head(cache->layout, 0).size <= MAX_BLOB_HEAD_BYTES &&
	       code_heaps_read(&cache->heaps, probe, cache->layout);
}

void code_cache_clear(struct code_cache *cache)
{
	hash_map_deinit(&cache->blobs);
}

static bool holds(const struct code_blob *blob, uint64_t pc)
{
	return blob && !blob->missed_ns && pc >= blob->code && pc < blob->end;
}

static void note_seen(const struct code_cache *cache, struct code_blob *blob, uint64_t time_ns)
{
	blob->seen_epoch = cache->watch.epoch;
	if (time_ns >= cache->watch.truce_since_ns)
		blob->safe_truce = cache->watch.truce;
}

static void note_missing(struct code_cache *cache, struct code_blob *blob)
{
	blob->missed_ns = clock_ns(CLOCK_MONOTONIC);
	cache->watch.is_churning |= blob->missed_ns - blob->used_ns < CHURN_NS;
}

static struct code_blob *add_blob(struct code_cache *cache, struct code_blob blob, const char *name)
{
	blob.first_seen_ns = cache->memory->answered_ns;
	blob.there_since_ns = blob.first_seen_ns - cache->watch.polled_ns < POLL_LASTS_NS ?
				      cache->watch.truce_since_ns :
				      blob.first_seen_ns;
	blob.name = blob_is_nmethod(&blob) ? "" : arena_copy(cache->arena, name, strlen(name) + 1);

	struct code_blob *kept = blob.name ? arena_copy(cache->arena, &blob, sizeof(blob)) : NULL;
	return kept && hash_map_put(&cache->blobs,
				    (struct hash_slot){ blob.address, .pointer = kept }) ?
		       kept :
		       NULL;
}

/* Most blobs are small, so one request gets the map, and the blob that it will lead to. */
static void read_ahead(const struct code_heap *heap, const struct probe *probe, uint64_t pc)
{
	struct memory_piece ranges[] = {
		{ code_heap_map_entry(heap, pc), 1 },
		{ pc - JVM_PAGE_BYTES, 2 * (uint64_t)JVM_PAGE_BYTES },
	};

	probe_prefetch(probe, ranges, ARRAY_LEN(ranges));
}

struct code_blob *code_cache_find(struct code_cache *cache, uint64_t pc, uint64_t time_ns)
{
	const struct vm_layout *layout = cache->layout;
	const struct code_heap *heap = code_heaps_find(&cache->heaps, pc);
	if (!heap)
		return NULL;

	/* An old page of the map is a good hint, since the blob that it leads to is checked. */
	struct probe hint = { cache->memory, 0, false }, probe = { cache->memory, time_ns, false };
	struct code_blob *known =
		hash_map_get(&cache->blobs, code_heap_find_blob(heap, &hint, layout, pc)).pointer;
	if (holds(known, pc))
		return known;

	read_ahead(heap, &probe, pc);

	struct code_blob blob = { .address = code_heap_find_blob(heap, &probe, layout, pc) };
	char name[BLOB_NAME_SIZE];
	if (!blob.address || !blob_read(&probe, layout, &blob, name) || !holds(&blob, pc))
		return NULL;

	known = hash_map_get(&cache->blobs, blob.address).pointer;
	if (holds(known, pc) && known->identity == blob.identity)
		return known;
	if (known && !known->missed_ns)
		note_missing(cache, known);
	if (blob.kind == BLOB_COMPILED)
		code_watch_seek_counters(&cache->watch, time_ns);
	cache->last_new_ns = time_ns;
	note_seen(cache, &blob, time_ns);
	return add_blob(cache, blob, name);
}

bool code_cache_recheck(struct code_cache *cache, struct code_blob **blobs, size_t count,
			uint64_t time_ns)
{
	const struct vm_layout *layout = cache->layout;
	size_t size = blob_head(layout, 0).size;
	struct memory_pieces heads;
	bool is_any_freed = false;

	for (heads.count = 0; heads.count < count; heads.count++)
		heads.items[heads.count] = blob_head(layout, blobs[heads.count]->address);

	const struct piece_contents *answer = jvm_memory_request(cache->memory, &heads);
	for (size_t i = 0; answer && i < count; i++) {
		struct code_blob *blob = blobs[i];
		uint64_t identity =
			blob_identity(layout, answer->bytes + i * size, blob_is_nmethod(blob));

		if (answer->is_read[i] && identity == blob->identity) {
			note_seen(cache, blob, time_ns);
		} else {
			note_missing(cache, blob);
			is_any_freed = true;
		}
	}
	return is_any_freed;
}

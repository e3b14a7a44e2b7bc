#include "runtimes/hotspot/code_cache.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "runtimes/hotspot/changes.h"

enum {
	FREE_SEGMENT = 0xff,
	MAX_SEGMENT_HOPS = 4096,
	MAX_SEGMENT_SHIFT = 10,
	MAX_HEAD_BYTES = 384, /* From the start of a heap's block to the end of `_compile_id`. */
	MAX_FRAME_WORDS = 1 << 20,
	MAX_BOOKKEEPING_BYTES = 128,
	FIRST_VERSION_WITHOUT_SWEEPER = 20,
	/* A sweeper hurries when its heaps are nearly full. In heaps this small, it always does. */
	CRAMPED_HEAP_BYTES = 16 << 20,
};

#define SWEEPER_TRUCE_NS (250 * NS_PER_MS)
#define COLLECTOR_TRUCE_NS (10 * NS_PER_SECOND) /* In case a collector counts nothing. */
#define CHURN_NS NS_PER_SECOND
/* A blob that is read later than this after the last poll may be of another truce. */
#define POLL_LASTS_NS (20 * NS_PER_MS)

_Static_assert(JVM_MAX_PIECES *MAX_HEAD_BYTES + 2 * sizeof(uint64_t) <= MAX_PIECES_BYTES,
	       "the heads of that many blobs fit in one request");

static size_t head_size(const struct vm_layout *layout)
{
	return vm_at(layout, SIZE_OF_BLOCK) + vm_at(layout, NMETHOD_COMPILE_ID) + sizeof(uint32_t);
}

static void add_heap(struct code_cache *cache, struct probe *probe, uint64_t address)
{
	const struct vm_layout *layout = cache->layout;
	uint64_t space = address + vm_at(layout, HEAP_MEMORY);
	struct code_heap heap = {
		.address = address,
		.start = vm_read(probe, layout, space, SPACE_START),
		.end = vm_read(probe, layout, space, SPACE_END),
		.segment_map = vm_read(probe, layout, address + vm_at(layout, HEAP_SEGMENT_MAP),
				       SPACE_START),
		.segment_shift = vm_read(probe, layout, address, HEAP_SEGMENT_SHIFT),
	};

	probe->failed |= heap.segment_shift > MAX_SEGMENT_SHIFT;
	cache->heaps[cache->heap_count++] = heap;
}

bool code_cache_find_heaps(struct code_cache *cache, struct probe *probe)
{
	const struct vm_layout *layout = cache->layout;

	cache->heap_count = 0;
	if (vm_has(layout, VM_CODE_HEAPS)) {
		uint64_t array = vm_read(probe, layout, 0, VM_CODE_HEAPS);
		uint64_t count = vm_read(probe, layout, array, ARRAY_LENGTH);
		uint64_t items = vm_read(probe, layout, array, ARRAY_ITEMS);

		for (size_t i = 0; i < count && i < MAX_CODE_HEAPS; i++)
			add_heap(cache, probe, probe_word(probe, items + i * sizeof(uint64_t)));
	} else {
		add_heap(cache, probe, vm_read(probe, layout, 0, VM_ONLY_CODE_HEAP));
	}
	cache->collection_counters[0] = jvm_collection_counter(probe, layout);
	if (probe->failed || head_size(layout) > MAX_HEAD_BYTES)
		cache->heap_count = 0;
	return cache->heap_count;
}

void code_cache_clear(struct code_cache *cache)
{
	hash_map_deinit(&cache->blobs);
}

static bool has_sweeper(const struct code_cache *cache)
{
	return cache->layout->version < FIRST_VERSION_WITHOUT_SWEEPER;
}

static bool may_sweep_quickly(const struct code_cache *cache)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < cache->heap_count; i++)
		bytes += cache->heaps[i].end - cache->heaps[i].start;
	return cache->is_churning || bytes < CRAMPED_HEAP_BYTES;
}

/* `collections` is a hash of their counts, or 0 if those could not be read. */
static void note_truce(struct code_cache *cache, uint64_t collections)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), age_ns = now_ns - cache->truce_since_ns;
	bool holds = has_sweeper(cache) ?
			     age_ns < SWEEPER_TRUCE_NS && !may_sweep_quickly(cache) :
			     age_ns < COLLECTOR_TRUCE_NS && collections == cache->collections_hash;

	if (holds && collections && cache->truce_unload_epoch == cache->memory->unload_epoch)
		return;
	cache->truce++;
	cache->truce_since_ns = now_ns;
	cache->collections_hash = collections;
	cache->truce_unload_epoch = cache->memory->unload_epoch;
}

/*
 * A heap's list of free blocks and its counts follow the fields that are published. A blob may be
 * replaced by one of its own size and leave those as they were, so compilations are counted too.
 */
void code_cache_poll(struct code_cache *cache)
{
	uint64_t offset = vm_at(cache->layout, HEAP_SEGMENT_SHIFT);
	uint64_t size = vm_at(cache->layout, SIZE_OF_HEAP) - offset;
	struct memory_pieces pieces;

	size = size < MAX_BOOKKEEPING_BYTES ? size : MAX_BOOKKEEPING_BYTES;
	for (pieces.count = 0; pieces.count < cache->heap_count; pieces.count++)
		pieces.items[pieces.count] =
			(struct memory_piece){ cache->heaps[pieces.count].address + offset, size };
	if (cache->compilation_counter)
		pieces.items[pieces.count++] =
			(struct memory_piece){ cache->compilation_counter, sizeof(uint64_t) };

	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC), hashed_bytes = memory_pieces_size(&pieces);
	for (size_t i = 0; i < ARRAY_LEN(cache->collection_counters); i++)
		if (cache->collection_counters[i].size)
			pieces.items[pieces.count++] = cache->collection_counters[i];

	uint64_t collection_bytes = memory_pieces_size(&pieces) - hashed_bytes;
	const struct piece_contents *answer = jvm_memory_request(cache->memory, &pieces);
	uint64_t hash =
		answer ? XXH3_64bits_withSeed(answer->bytes, hashed_bytes, cache->memory->unloads) :
			 0;
	note_truce(cache,
		   answer ? XXH3_64bits(answer->bytes + hashed_bytes, collection_bytes) | 1 : 0);
	cache->epoch += !answer || hash != cache->bookkeeping_hash;
	cache->bookkeeping_hash = hash;
	cache->polled_ns = start_ns;
}

const struct code_heap *code_cache_heap_of(const struct code_cache *cache, uint64_t pc)
{
	for (size_t i = 0; i < cache->heap_count; i++)
		if (pc >= cache->heaps[i].start && pc < cache->heaps[i].end)
			return &cache->heaps[i];
	return NULL;
}

/* The map has a byte for each segment: how many segments to go back, until a 0 begins the block. */
static uint64_t find_blob_address(const struct code_cache *cache, struct probe *probe, uint64_t pc)
{
	const struct code_heap *heap = code_cache_heap_of(cache, pc);
	uint64_t segment = heap ? (pc - heap->start) >> heap->segment_shift : 0;

	for (int hops = 0; heap && hops < MAX_SEGMENT_HOPS; hops++) {
		uint8_t back = probe_number(probe, heap->segment_map + segment, 1);

		if (probe->failed || back == FREE_SEGMENT || back > segment)
			break;
		if (!back)
			return heap->start + (segment << heap->segment_shift) +
			       vm_at(cache->layout, SIZE_OF_BLOCK);
		segment -= back;
	}
	return 0;
}

static uint64_t field_in_head(const struct vm_layout *layout, struct cursor head, uint64_t object,
			      enum vm_item item)
{
	cursor_seek(&head, object + vm_at(layout, item));
	return cursor_unsigned(&head, layout->items[item].size);
}

/* Returns 0 if the block is free. A freed blob's own bytes stay as they were. */
static uint64_t identity_in_head(const struct vm_layout *layout, const uint8_t *bytes,
				 bool is_nmethod)
{
	struct cursor head = cursor_over(bytes, head_size(layout));
	uint64_t blob = vm_at(layout, SIZE_OF_BLOCK);
	uint64_t id = is_nmethod ? field_in_head(layout, head, blob, NMETHOD_COMPILE_ID) : 0;

	if (!field_in_head(layout, head, 0, BLOCK_IS_USED))
		return 0;
	return hash_u64(hash_u64(id << 32 | field_in_head(layout, head, blob, BLOB_SIZE)) ^
			field_in_head(layout, head, blob, BLOB_NAME)) |
	       1;
}

static uint64_t read_address(struct probe *probe, const struct vm_layout *layout, uint64_t blob,
			     enum vm_item as_address, enum vm_item as_offset)
{
	return vm_has(layout, as_address) ? vm_read(probe, layout, blob, as_address) :
					    blob + vm_read(probe, layout, blob, as_offset);
}

/* From JDK 23 the places and scopes lie outside the blob, and from JDK 25 the metadata too. */
static void read_debug_tables(struct probe *probe, const struct vm_layout *layout,
			      struct code_blob *blob)
{
	uint64_t at = blob->address, places_end;
	uint64_t places_offset = vm_read(probe, layout, at, NMETHOD_PLACES_OFFSET);

	blob->metadata = at + vm_read(probe, layout, at, NMETHOD_METADATA_OFFSET);
	if (vm_has(layout, NMETHOD_IMMUTABLE_DATA)) {
		uint64_t data = vm_read(probe, layout, at, NMETHOD_IMMUTABLE_DATA);
		uint64_t scopes_offset = vm_read(probe, layout, at, NMETHOD_SCOPES_OFFSET);
		uint64_t size = vm_read(probe, layout, at, NMETHOD_IMMUTABLE_SIZE);

		blob->places = data + places_offset;
		blob->scopes = (struct memory_piece){ data + scopes_offset, size - scopes_offset };
		places_end = blob->scopes.address;
		blob->metadata += vm_read(probe, layout, at, BLOB_DATA_OFFSET);
	} else {
		uint64_t scopes =
			read_address(probe, layout, at, NMETHOD_SCOPES, NMETHOD_SCOPES_OFFSET);

		blob->places = at + places_offset;
		blob->scopes = (struct memory_piece){ scopes, blob->places - scopes };
		places_end = at + vm_read(probe, layout, at, NMETHOD_DEPENDENCIES_OFFSET);
	}
	if (vm_has(layout, BLOB_MUTABLE_DATA))
		blob->metadata = vm_read(probe, layout, at, BLOB_MUTABLE_DATA) +
				 vm_read(probe, layout, at, BLOB_RELOCATION_SIZE);
	blob->place_count = (uint32_t)(places_end - blob->places) / vm_at(layout, SIZE_OF_PLACE);
}

static void read_nmethod(struct probe *probe, const struct vm_layout *layout,
			 struct code_blob *blob)
{
	uint64_t at = blob->address;

	blob->method = vm_read(probe, layout, at, NMETHOD_METHOD);
	blob->call_stubs = blob->handlers = blob->end;
	if (blob->kind == BLOB_NATIVE_WRAPPER)
		return;

	blob->call_stubs = at + vm_read(probe, layout, at, NMETHOD_STUB_OFFSET);
	blob->deopt_handlers[0] = read_address(probe, layout, at, NMETHOD_DEOPT_HANDLER,
					       NMETHOD_DEOPT_HANDLER_OFFSET);
	blob->deopt_handlers[1] = read_address(probe, layout, at, NMETHOD_HANDLE_DEOPT_HANDLER,
					       NMETHOD_HANDLE_DEOPT_HANDLER_OFFSET);
	blob->handlers = at + vm_read(probe, layout, at, NMETHOD_EXCEPTION_OFFSET);
	/* Graal puts its handlers among the rest of the code, and has no stubs for calls. */
	if (blob->handlers < blob->call_stubs)
		blob->handlers = blob->end;
	blob->original_pc_offset = vm_read(probe, layout, at, NMETHOD_ORIGINAL_PC_OFFSET);
	read_debug_tables(probe, layout, blob);
}

static enum blob_kind kind_of_name(const char *name)
{
	if (strcmp(name, "nmethod") == 0)
		return BLOB_COMPILED;
	if (strcmp(name, "native nmethod") == 0)
		return BLOB_NATIVE_WRAPPER;
	return strcmp(name, "Interpreter") == 0 ? BLOB_INTERPRETER : BLOB_STUB;
}

/* Most names are constants in the JVM's binary, for which any cached page will do. */
static enum blob_kind read_kind(struct probe *probe, uint64_t text, char name[BLOB_NAME_SIZE])
{
	struct probe lasting = { probe->memory, 0, false };

	if (kind_of_name(probe_text(&lasting, text, name, BLOB_NAME_SIZE)) == BLOB_STUB)
		probe->failed |= !*probe_text(probe, text, name, BLOB_NAME_SIZE);
	return kind_of_name(name);
}

static bool is_nmethod(const struct code_blob *blob)
{
	return blob->kind == BLOB_COMPILED || blob->kind == BLOB_NATIVE_WRAPPER;
}

static bool read_blob(const struct code_cache *cache, struct probe *probe, struct code_blob *blob,
		      char name[BLOB_NAME_SIZE])
{
	const struct vm_layout *layout = cache->layout;
	uint64_t at = blob->address;
	uint8_t head[MAX_HEAD_BYTES];

	probe_copy(probe, at - vm_at(layout, SIZE_OF_BLOCK), head, head_size(layout));
	blob->kind = read_kind(probe, vm_read(probe, layout, at, BLOB_NAME), name);
	blob->identity = identity_in_head(layout, head, is_nmethod(blob));
	blob->end = at + vm_read(probe, layout, at, BLOB_SIZE);
	blob->code = read_address(probe, layout, at, BLOB_CODE, BLOB_CODE_OFFSET);

	uint32_t frame_words = vm_read(probe, layout, at, BLOB_FRAME_WORDS);
	blob->frame_bytes = frame_words < MAX_FRAME_WORDS ? frame_words * sizeof(uint64_t) : 0;
	if (is_nmethod(blob))
		read_nmethod(probe, layout, blob);
	return !probe->failed && blob->identity;
}

static bool holds(const struct code_blob *blob, uint64_t pc)
{
	return blob && !blob->missed_ns && pc >= blob->code && pc < blob->end;
}

static void note_seen(const struct code_cache *cache, struct code_blob *blob, uint64_t time_ns)
{
	blob->seen_epoch = cache->epoch;
	if (time_ns >= cache->truce_since_ns)
		blob->safe_truce = cache->truce;
}

static void note_missing(struct code_cache *cache, struct code_blob *blob)
{
	blob->missed_ns = clock_ns(CLOCK_MONOTONIC);
	cache->is_churning |= blob->missed_ns - blob->used_ns < CHURN_NS;
}

static struct code_blob *add_blob(struct code_cache *cache, struct code_blob blob, const char *name)
{
	blob.first_seen_ns = cache->memory->answered_ns;
	blob.there_since_ns = blob.first_seen_ns - cache->polled_ns < POLL_LASTS_NS ?
				      cache->truce_since_ns :
				      blob.first_seen_ns;
	blob.name = is_nmethod(&blob) ? "" : arena_copy(cache->arena, name, strlen(name) + 1);

	struct code_blob *kept = blob.name ? arena_copy(cache->arena, &blob, sizeof(blob)) : NULL;
	return kept && hash_map_put(&cache->blobs,
				    (struct hash_slot){ blob.address, .pointer = kept }) ?
		       kept :
		       NULL;
}

/*
 * The JVM has these counters once its compilers have started. Its collector 0 is that of the young
 * generation, which frees no code; 1 makes full collections, and 2 the pauses of concurrent ones.
 */
static void seek_counters(struct code_cache *cache, uint64_t time_ns)
{
	const struct vm_layout *layout = cache->layout;
	struct probe probe = { cache->memory, time_ns, false };
	uint64_t full = jvm_counter_find(&probe, layout, "sun.gc.collector.1.invocations");
	uint64_t concurrent = jvm_counter_find(&probe, layout, "sun.gc.collector.2.invocations");

	cache->compilation_counter = jvm_counter_find(&probe, layout, "sun.ci.totalCompiles");
	cache->has_sought_counters = !probe.failed;
	if (probe.failed || !(full || concurrent))
		return;
	cache->collection_counters[0] = (struct memory_piece){ full, full ? sizeof(uint64_t) : 0 };
	cache->collection_counters[1] =
		(struct memory_piece){ concurrent, concurrent ? sizeof(uint64_t) : 0 };
}

/* Most blobs are small, so one request gets the map, and the blob that it will lead to. */
static void read_ahead(const struct code_cache *cache, const struct probe *probe, uint64_t pc)
{
	const struct code_heap *heap = code_cache_heap_of(cache, pc);
	struct memory_piece ranges[] = {
		{ heap ? heap->segment_map + ((pc - heap->start) >> heap->segment_shift) : 0, 1 },
		{ pc - JVM_PAGE_BYTES, 2 * (uint64_t)JVM_PAGE_BYTES },
	};

	probe_prefetch(probe, ranges, ARRAY_LEN(ranges));
}

struct code_blob *code_cache_find(struct code_cache *cache, uint64_t pc, uint64_t time_ns)
{
	/* An old page of the map is a good hint, since the blob that it leads to is checked. */
	struct probe hint = { cache->memory, 0, false }, probe = { cache->memory, time_ns, false };
	struct code_blob *known =
		hash_map_get(&cache->blobs, find_blob_address(cache, &hint, pc)).pointer;
	if (holds(known, pc))
		return known;

	read_ahead(cache, &probe, pc);

	struct code_blob blob = { .address = find_blob_address(cache, &probe, pc) };
	char name[BLOB_NAME_SIZE];
	if (!blob.address || !read_blob(cache, &probe, &blob, name) || !holds(&blob, pc))
		return NULL;

	known = hash_map_get(&cache->blobs, blob.address).pointer;
	if (holds(known, pc) && known->identity == blob.identity)
		return known;
	if (known && !known->missed_ns)
		note_missing(cache, known);
	if (blob.kind == BLOB_COMPILED && !cache->has_sought_counters)
		seek_counters(cache, time_ns);
	cache->last_new_ns = time_ns;
	note_seen(cache, &blob, time_ns);
	return add_blob(cache, blob, name);
}

bool code_cache_recheck(struct code_cache *cache, struct code_blob **blobs, size_t count,
			uint64_t time_ns)
{
	const struct vm_layout *layout = cache->layout;
	size_t size = head_size(layout);
	struct memory_pieces heads;
	bool is_any_freed = false;

	for (heads.count = 0; heads.count < count; heads.count++)
		heads.items[heads.count] = (struct memory_piece){
			blobs[heads.count]->address - vm_at(layout, SIZE_OF_BLOCK), size
		};

	const struct piece_contents *answer = jvm_memory_request(cache->memory, &heads);
	for (size_t i = 0; answer && i < count; i++) {
		struct code_blob *blob = blobs[i];
		uint64_t identity =
			identity_in_head(layout, answer->bytes + i * size, is_nmethod(blob));

		if (answer->is_read[i] && identity == blob->identity) {
			note_seen(cache, blob, time_ns);
		} else {
			note_missing(cache, blob);
			is_any_freed = true;
		}
	}
	return is_any_freed;
}

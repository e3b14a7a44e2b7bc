#include "runtimes/hotspot/memory.h"

#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/hash_map.h"

enum {
	MAX_PAGES_AT_ONCE = MAX_PIECES_BYTES / JVM_PAGE_BYTES - 1,
	MIN_CACHED_PAGES = 256,
	LOWEST_ADDRESS = 0x10000, /* Linux maps nothing below, so that is not worth a request. */

	/* A read and what is done with it take up to 50 ns: at most 0.2 s, and half of the time. */
	MAX_EFFORT = 4000000,
	REST_NS_PER_EFFORT = 100,
	REQUEST_EFFORT = 400,
	BYTES_PER_EFFORT = 64,
};

void jvm_memory_rest(struct jvm_memory *memory)
{
	uint64_t gained = (clock_ns(CLOCK_MONOTONIC) - memory->rested_ns) / REST_NS_PER_EFFORT;

	memory->rested_ns += gained * REST_NS_PER_EFFORT;
	memory->effort_left += gained;
	if (memory->effort_left > MAX_EFFORT)
		memory->effort_left = MAX_EFFORT;
}

static bool spend(struct jvm_memory *memory, uint64_t effort)
{
	bool had_some = memory->effort_left;

	memory->effort_left -= effort < memory->effort_left ? effort : memory->effort_left;
	memory->was_held_back |= !had_some;
	return had_some;
}

struct page_cache *page_cache_new(size_t bytes)
{
	size_t count = bytes / sizeof(struct cached_page);

	count = count > MIN_CACHED_PAGES ? count : MIN_CACHED_PAGES;

	struct page_cache *cache = calloc(1, sizeof(*cache) + count * sizeof(*cache->pages));
	if (cache)
		cache->count = count;
	return cache;
}

static void note_loading(struct jvm_memory *memory)
{
	if (memory->may_have_freed_methods) {
		memory->unload_epoch++;
		memory->no_uncounted_reuse_since_ns = memory->no_unloads_since_ns;
	}
	memory->may_have_freed_methods = false;
	memory->no_reuse_since_ns = memory->no_unloads_since_ns;
}

void jvm_memory_note_uncounted_freeing(struct jvm_memory *memory, uint64_t earlier_loads)
{
	memory->may_have_freed_methods = true;
	memory->no_unloads_since_ns = clock_ns(CLOCK_MONOTONIC);
	if (memory->loads != earlier_loads)
		note_loading(memory);
}

static void note_counts(struct jvm_memory *memory, struct cursor counts)
{
	size_t count_size = counts.size < sizeof(uint64_t) ? counts.size : sizeof(uint64_t);
	uint64_t loads = cursor_unsigned(&counts, count_size);

	cursor_seek(&counts, counts.size - count_size);

	uint64_t unloads = cursor_unsigned(&counts, count_size);

	if (unloads != memory->unloads) {
		memory->unload_epoch++;
		memory->no_unloads_since_ns = clock_ns(CLOCK_MONOTONIC);
	}
	if (loads != memory->loads)
		note_loading(memory);
	memory->unloads = unloads;
	memory->loads = loads;
}

const struct piece_contents *jvm_memory_request(struct jvm_memory *memory,
						struct memory_pieces *pieces)
{
	struct piece_contents *answer = &memory->cache->answer;
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC), size = memory_pieces_size(pieces);
	uint32_t count = pieces->count;

	if (memory->failure || !spend(memory, REQUEST_EFFORT + size / BYTES_PER_EFFORT))
		return NULL;

	if (memory->class_counts.size)
		pieces->items[pieces->count++] = memory->class_counts;

	struct cursor counts = cursor_over(answer->bytes + size, memory_pieces_size(pieces) - size);
	int rc = memory->reader.read(memory->reader.context, pieces, answer);
	pieces->count = count;
	/* An exiting JVM unmaps its counters. */
	if (rc == 0 && counts.size && !answer->is_read[count])
		rc = -ESRCH;
	if (rc < 0) {
		memory->was_held_back |= rc == -EAGAIN;
		memory->failure = rc == -EAGAIN ? 0 : rc;
		return NULL;
	}
	if (counts.size)
		note_counts(memory, counts);
	memory->answered_ns = start_ns;
	return answer;
}

/* Neighbouring pages get neighbouring slots, so that one range never pushes itself out. */
static size_t slot_of(const struct jvm_memory *memory, uint64_t address)
{
	uint64_t page = address / JVM_PAGE_BYTES;

	return (page + hash_u64(page / MAX_MEMORY_PIECES ^ (uint64_t)memory->owner << 40)) %
	       memory->cache->count;
}

static bool is_cached(const struct probe *probe, uint64_t page_address)
{
	const struct jvm_memory *memory = probe->memory;
	const struct cached_page *page = &memory->cache->pages[slot_of(memory, page_address)];

	return page->address == page_address && page->owner == memory->owner &&
	       page->read_ns >= probe->not_before_ns;
}

static bool lists(const struct memory_pieces *pieces, uint64_t address)
{
	for (uint32_t i = 0; i < pieces->count; i++)
		if (pieces->items[i].address == address)
			return true;
	return false;
}

static void fetch_pages(struct jvm_memory *memory, struct memory_pieces *pages)
{
	const struct piece_contents *answer = jvm_memory_request(memory, pages);

	for (size_t i = 0; answer && i < pages->count; i++) {
		struct cached_page *page =
			&memory->cache->pages[slot_of(memory, pages->items[i].address)];

		page->address = pages->items[i].address;
		page->read_ns = memory->answered_ns;
		page->owner = memory->owner;
		page->is_readable = answer->is_read[i];
		memcpy(page->bytes, answer->bytes + i * JVM_PAGE_BYTES, JVM_PAGE_BYTES);
	}
}

void probe_prefetch(const struct probe *probe, const struct memory_piece *ranges, size_t count)
{
	struct memory_pieces pages;

	pages.count = 0;
	for (const struct memory_piece *range = ranges; range < ranges + count; range++) {
		uint64_t skipped = range->address % JVM_PAGE_BYTES;

		for (uint64_t offset = 0;
		     range->size && offset < skipped + range->size && offset < MAX_PIECES_BYTES &&
		     pages.count < MAX_PAGES_AT_ONCE;
		     offset += JVM_PAGE_BYTES) {
			uint64_t page = range->address - skipped + offset;

			if (page >= LOWEST_ADDRESS && !is_cached(probe, page) &&
			    !lists(&pages, page))
				pages.items[pages.count++] =
					(struct memory_piece){ page, JVM_PAGE_BYTES };
		}
	}
	if (pages.count)
		fetch_pages(probe->memory, &pages);
}

/* Returns the bytes from the address to the end of its page. `wanted` is only a hint. */
static struct cursor rest_of_page(struct probe *probe, uint64_t address, size_t wanted)
{
	const struct page_cache *cache = probe->memory->cache;
	size_t offset = address % JVM_PAGE_BYTES, slot = slot_of(probe->memory, address);

	probe->failed |= !spend(probe->memory, 1);
	if (!probe->failed && !is_cached(probe, address - offset))
		probe_prefetch(probe, &(struct memory_piece){ address, wanted }, 1);
	probe->failed |= !is_cached(probe, address - offset) || !cache->pages[slot].is_readable;
	return cursor_over(cache->pages[slot].bytes + offset,
			   probe->failed ? 0 : JVM_PAGE_BYTES - offset);
}

bool probe_copy(struct probe *probe, uint64_t address, void *out, size_t size)
{
	for (size_t done = 0; done < size && !probe->failed;) {
		struct cursor page = rest_of_page(probe, address + done, size - done);
		size_t part = page.size < size - done ? page.size : size - done;

		memcpy((uint8_t *)out + done, page.data, part);
		done += part;
	}
	if (probe->failed)
		memset(out, 0, size);
	return !probe->failed;
}

uint64_t probe_number(struct probe *probe, uint64_t address, size_t size)
{
	uint64_t raw = 0;

	probe_copy(probe, address, &raw, size);
	return le64toh(raw);
}

char *probe_text(struct probe *probe, uint64_t address, char *out, size_t size)
{
	size_t length = 0;

	for (bool goes_on = true; goes_on && length + 1 < size;) {
		struct cursor page = rest_of_page(probe, address + length, 1);
		size_t room = size - 1 - length;
		size_t part = strnlen((const char *)page.data, page.size < room ? page.size : room);

		memcpy(out + length, page.data, part);
		length += part;
		goes_on = part && part == page.size;
	}
	out[length] = '\0';
	return out;
}

#include "runtimes/hotspot/code_watch.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/array.h"
#include "base/clock.h"
#include "runtimes/hotspot/counters.h"

enum {
	MAX_BOOKKEEPING_BYTES = 128,
	FIRST_VERSION_COUNTING_CONCURRENT_PAUSES = 11,
	FIRST_VERSION_WITHOUT_SWEEPER = 20,
	/* A sweeper hurries when its heaps are nearly full. In heaps this small, it always does. */
	CRAMPED_HEAP_BYTES = 16 << 20,
};

#define SWEEPER_TRUCE_NS (250 * NS_PER_MS)
#define COLLECTOR_TRUCE_NS (10 * NS_PER_SECOND) /* In case a collector counts nothing. */

void code_watch_start(struct code_watch *watch, struct probe *probe)
{
	watch->collection_counters[0] = jvm_collection_counter(probe, watch->layout);
}

/*
 * The JVM's collector 0 is that of the young generation, which frees no code; 1 makes full
 * collections, and 2 the pauses of concurrent ones.
 */
void code_watch_seek_counters(struct code_watch *watch, uint64_t time_ns)
{
	const struct vm_layout *layout = watch->layout;
	struct probe probe = { watch->memory, time_ns, false };

	if (watch->has_sought_counters)
		return;

	struct memory_piece full =
		jvm_counter_find(&probe, layout, "sun.gc.collector.1.invocations");
	struct memory_piece concurrent =
		jvm_counter_find(&probe, layout, "sun.gc.collector.2.invocations");

	watch->compilation_counter = jvm_counter_find(&probe, layout, "sun.ci.totalCompiles");
	watch->has_sought_counters = !probe.failed;
	if (probe.failed || !(full.size || concurrent.size) ||
	    layout->version < FIRST_VERSION_COUNTING_CONCURRENT_PAUSES)
		return;
	watch->collection_counters[0] = full;
	watch->collection_counters[1] = concurrent;
}

static bool may_sweep_quickly(const struct code_watch *watch)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < watch->heaps->count; i++)
		bytes += watch->heaps->items[i].end - watch->heaps->items[i].start;
	return watch->is_churning || bytes < CRAMPED_HEAP_BYTES;
}

static bool truce_holds(const struct code_watch *watch, bool has_collected)
{
	uint64_t age_ns = clock_ns(CLOCK_MONOTONIC) - watch->truce_since_ns;

	if (watch->unload_epoch != watch->memory->unload_epoch)
		return false;
	if (watch->layout->version < FIRST_VERSION_WITHOUT_SWEEPER)
		return age_ns < SWEEPER_TRUCE_NS && !may_sweep_quickly(watch);
	return age_ns < COLLECTOR_TRUCE_NS && !has_collected;
}

static void end_truce(struct code_watch *watch)
{
	watch->truce++;
	watch->truce_since_ns = clock_ns(CLOCK_MONOTONIC);
}

static void add_piece(struct memory_pieces *pieces, struct memory_piece piece)
{
	if (piece.size)
		pieces->items[pieces->count++] = piece;
}

/*
 * A heap's list of free blocks and its counts follow the fields that are published. A blob may be
 * replaced by one of its own size and leave those as they were, so compilations are counted too.
 */
static void add_bookkeeping(const struct code_watch *watch, struct memory_pieces *pieces)
{
	uint64_t offset = vm_at(watch->layout, HEAP_SEGMENT_SHIFT);
	uint64_t size = vm_at(watch->layout, SIZE_OF_HEAP) - offset;

	size = size < MAX_BOOKKEEPING_BYTES ? size : MAX_BOOKKEEPING_BYTES;
	for (size_t i = 0; i < watch->heaps->count; i++)
		add_piece(pieces,
			  (struct memory_piece){ watch->heaps->items[i].address + offset, size });
	add_piece(pieces, watch->compilation_counter);
}

void code_watch_poll(struct code_watch *watch)
{
	struct memory_pieces pieces;

	pieces.count = 0;
	add_bookkeeping(watch, &pieces);

	uint64_t bookkeeping_end = memory_pieces_size(&pieces);
	for (size_t i = 0; i < ARRAY_LEN(watch->collection_counters); i++)
		add_piece(&pieces, watch->collection_counters[i]);

	uint64_t collections_end = memory_pieces_size(&pieces);
	add_piece(&pieces, (struct memory_piece){ vm_at(watch->layout, VM_HAS_AGENT), 1 });
	watch->polled_ns = clock_ns(CLOCK_MONOTONIC);

	const struct piece_contents *answer = jvm_memory_request(watch->memory, &pieces);
	if (!answer) {
		watch->epoch++;
		end_truce(watch);
		return;
	}

	uint64_t bookkeeping =
		XXH3_64bits_withSeed(answer->bytes, bookkeeping_end, watch->memory->unloads);
	uint64_t collections =
		XXH3_64bits(answer->bytes + bookkeeping_end, collections_end - bookkeeping_end);
	bool has_collected = collections != watch->collections_hash;
	bool has_agent = answer->bytes[collections_end];

	/* An agent may redefine a class, and a later collection frees its old methods. */
	if (has_collected && has_agent)
		jvm_memory_note_uncounted_freeing(watch->memory, watch->loads);
	if (!truce_holds(watch, has_collected))
		end_truce(watch);
	watch->epoch += bookkeeping != watch->bookkeeping_hash;
	watch->bookkeeping_hash = bookkeeping;
	watch->collections_hash = collections;
	watch->loads = watch->memory->loads;
	watch->unload_epoch = watch->memory->unload_epoch;
}

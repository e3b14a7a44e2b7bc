/* The few heaps in which HotSpot keeps its blobs, and the way from an address to its blob. */
#pragma once

#include "runtimes/hotspot/layout.h"

enum {
	MAX_CODE_HEAPS = 4
};

struct code_heaps {
	size_t count;
	struct code_heap {
		uint64_t address;
		uint64_t start;
		uint64_t end;
		uint64_t segment_map;
		unsigned segment_shift;
	} items[MAX_CODE_HEAPS];
};

/* Returns false, and leaves none, if the JVM has not made them yet. */
bool code_heaps_read(struct code_heaps *heaps, struct probe *probe, const struct vm_layout *layout);

static inline const struct code_heap *code_heaps_find(const struct code_heaps *heaps, uint64_t pc)
{
	for (size_t i = 0; i < heaps->count; i++)
		if (pc >= heaps->items[i].start && pc < heaps->items[i].end)
			return &heaps->items[i];
	return NULL;
}

/* The address of the byte for the PC in the heap's map. */
static inline uint64_t code_heap_map_entry(const struct code_heap *heap, uint64_t pc)
{
	return heap->segment_map + ((pc - heap->start) >> heap->segment_shift);
}

/* Returns the address of the blob that the map has for the PC, or 0. */
uint64_t code_heap_find_blob(const struct code_heap *heap, struct probe *probe,
			     const struct vm_layout *layout, uint64_t pc);

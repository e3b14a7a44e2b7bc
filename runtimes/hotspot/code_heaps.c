#include "runtimes/hotspot/code_heaps.h"

enum {
	FREE_SEGMENT = 0xff,
	MAX_SEGMENT_HOPS = 4096,
	MAX_SEGMENT_SHIFT = 10,
};

static void add_heap(struct code_heaps *heaps, struct probe *probe, const struct vm_layout *layout,
		     uint64_t address)
{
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
	heaps->items[heaps->count++] = heap;
}

bool code_heaps_read(struct code_heaps *heaps, struct probe *probe, const struct vm_layout *layout)
{
	heaps->count = 0;
	if (vm_has(layout, VM_CODE_HEAPS)) {
		uint64_t array = vm_read(probe, layout, 0, VM_CODE_HEAPS);
		uint64_t count = vm_read(probe, layout, array, ARRAY_LENGTH);
		uint64_t items = vm_read(probe, layout, array, ARRAY_ITEMS);

		for (size_t i = 0; i < count && i < MAX_CODE_HEAPS; i++)
			add_heap(heaps, probe, layout,
				 probe_word(probe, items + i * sizeof(uint64_t)));
	} else {
		add_heap(heaps, probe, layout, vm_read(probe, layout, 0, VM_ONLY_CODE_HEAP));
	}
	if (probe->failed)
		heaps->count = 0;
	return heaps->count;
}

/* The map has a byte for each segment: how many segments to go back, until a 0 begins the block. */
uint64_t code_heap_find_blob(const struct code_heap *heap, struct probe *probe,
			     const struct vm_layout *layout, uint64_t pc)
{
	uint64_t segment = (pc - heap->start) >> heap->segment_shift;

	for (int hops = 0; hops < MAX_SEGMENT_HOPS; hops++) {
		uint8_t back = probe_number(probe, heap->segment_map + segment, 1);

		if (probe->failed || back == FREE_SEGMENT || back > segment)
			break;
		if (!back)
			return heap->start + (segment << heap->segment_shift) +
			       vm_at(layout, SIZE_OF_BLOCK);
		segment -= back;
	}
	return 0;
}

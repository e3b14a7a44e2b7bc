#include "runtimes/hotspot/counters.h"

#include "base/cursor.h"

/* PerfData's format, version 2, which has not changed since JDK 1.5. Offsets are in bytes. */
enum {
	HEAD_FIRST_ENTRY = 24,
	HEAD_ENTRY_COUNT = 28,
	ENTRY_LENGTH = 0,
	ENTRY_NAME = 4,
	ENTRY_VALUE = 16,
	MAX_ENTRIES = 2048,
};

static uint32_t read_u32(struct probe *probe, uint64_t address)
{
	return probe_number(probe, address, sizeof(uint32_t));
}

struct memory_piece jvm_counter_find(struct probe *probe, const struct vm_layout *layout,
				     const char *name)
{
	uint64_t head = vm_read(probe, layout, 0, VM_PERF_DATA);
	if (!head)
		return (struct memory_piece){ 0 };

	uint64_t entry = head + read_u32(probe, head + HEAD_FIRST_ENTRY);
	uint32_t count = read_u32(probe, head + HEAD_ENTRY_COUNT);
	for (uint32_t i = 0; i < count && i < MAX_ENTRIES && !probe->failed; i++) {
		char text[64];

		probe_text(probe, entry + read_u32(probe, entry + ENTRY_NAME), text, sizeof(text));
		if (strcmp(text, name) == 0)
			return (struct memory_piece){ entry + read_u32(probe, entry + ENTRY_VALUE),
						      sizeof(uint64_t) };
		entry += read_u32(probe, entry + ENTRY_LENGTH);
	}
	return (struct memory_piece){ 0 };
}

struct memory_piece jvm_collection_counter(struct probe *probe, const struct vm_layout *layout)
{
	uint64_t heap = vm_read(probe, layout, 0, VM_JAVA_HEAP);

	return (struct memory_piece){ heap + vm_at(layout, JAVA_HEAP_COLLECTIONS),
				      heap ? sizeof(uint32_t) : 0 };
}

bool jvm_watch_unloading(struct probe *probe, const struct vm_layout *layout)
{
	struct jvm_memory *memory = probe->memory;
	struct memory_piece unloads = jvm_counter_find(probe, layout, "java.cls.unloadedClasses");
	struct memory_piece loads = jvm_counter_find(probe, layout, "java.cls.loadedClasses");
	struct memory_piece collections = jvm_collection_counter(probe, layout);

	if (probe->failed || !collections.size)
		return false;
	/* -XX:-UsePerfData leaves no such counters. Any collection may then have unloaded some. */
	memory->class_counts = unloads.size ? unloads : collections;
	/* The JVM makes the two one after the other, so that one read gets both. */
	if (loads.size && unloads.size &&
	    unloads.address - loads.address <= MAX_CLASS_COUNTS_BYTES - unloads.size)
		memory->class_counts =
			(struct memory_piece){ loads.address,
					       unloads.address + unloads.size - loads.address };
	memory->unload_epoch = 1;
	return true;
}

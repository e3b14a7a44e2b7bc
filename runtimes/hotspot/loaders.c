#include "runtimes/hotspot/loaders.h"

#include "base/array.h"
#include "base/clock.h"
#include "base/prefix.h"

enum {
	WORDS_TO_LOADER_CLASS = 2,
	MAX_SEARCHED = 2048,
};

bool loaders_include(const struct lasting_loaders *loaders, uint64_t loader)
{
	for (size_t i = 0; i < loaders->count; i++)
		if (loaders->addresses[i] == loader)
			return true;
	return false;
}

/* From JDK 11, a loader's class is in one of the words after the link. No table says in which. */
static bool has_builtin_class(const struct probe *fresh, const struct vm_layout *layout,
			      uint64_t loader)
{
	char name[VM_SYMBOL_SIZE];

	for (uint64_t word = 1; word <= WORDS_TO_LOADER_CLASS; word++) {
		struct probe probe = *fresh;
		uint64_t class =
			vm_read(&probe, layout, loader + word * sizeof(uint64_t), LOADER_NEXT);

		vm_read_symbol(&probe, layout, vm_read(&probe, layout, class, CLASS_NAME), name);
		if (!probe.failed && after_prefix(name, "jdk/internal/loader/ClassLoaders$"))
			return true;
	}
	return false;
}

/*
 * For JDK 8. A loader's entry points to its Java object, and a variable of the JVM's points to the
 * object that loads the class path.
 */
static bool is_of_class_path(struct probe probe, const struct vm_layout *layout, uint64_t loader)
{
	uint64_t object = vm_read(&probe, layout, loader, LOADER_OBJECT);

	return object && object == vm_read(&probe, layout, 0, VM_CLASS_PATH_LOADER);
}

/* A hidden class can have an entry of its own in the list of loaders, and be unloaded with that. */
static bool looks_lasting(struct probe probe, const struct vm_layout *layout, uint64_t loader)
{
	uint64_t older = vm_read(&probe, layout, loader, LOADER_NEXT);
	if (vm_read(&probe, layout, loader, LOADER_IS_FOR_ONE_CLASS) || probe.failed)
		return false;
	/* The oldest loads the JVM's own classes. */
	if (!older)
		return true;
	if (layout->version == 8)
		return is_of_class_path(probe, layout, loader);
	return has_builtin_class(&probe, layout, loader);
}

static bool is_candidate(const struct lasting_loaders *loaders, struct probe probe,
			 const struct vm_layout *layout, uint64_t loader)
{
	return loader && loaders->count < ARRAY_LEN(loaders->addresses) &&
	       !loaders_include(loaders, loader) && looks_lasting(probe, layout, loader);
}

void loaders_note_live(struct lasting_loaders *loaders, struct probe probe,
		       const struct vm_layout *layout, uint64_t loader)
{
	uint32_t epoch = probe.memory->unload_epoch;

	if (is_candidate(loaders, probe, layout, loader) && probe.memory->unload_epoch == epoch)
		loaders->addresses[loaders->count++] = loader;
}

void loaders_seek(struct lasting_loaders *loaders, struct probe probe,
		  const struct vm_layout *layout, uint64_t loader)
{
	if (loaders->searched_count == MAX_SEARCHED ||
	    !is_candidate(loaders, probe, layout, loader))
		return;

	struct probe fresh = { probe.memory, clock_ns(CLOCK_MONOTONIC), false };
	uint32_t epoch = probe.memory->unload_epoch;
	uint64_t listed = vm_read(&fresh, layout, 0, VM_NEWEST_LOADER);

	while (++loaders->searched_count < MAX_SEARCHED && listed && listed != loader)
		listed = vm_read(&fresh, layout, listed, LOADER_NEXT);
	/* An unloading meanwhile may have led the search into freed memory. */
	if (listed == loader && probe.memory->unload_epoch == epoch)
		loaders_note_live(loaders, fresh, layout, loader);
}

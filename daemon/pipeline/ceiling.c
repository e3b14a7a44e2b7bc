#include "daemon/pipeline/ceiling.h"

#include <malloc.h>

#include "base/heap.h"
#include "daemon/pipeline/mapping_budget.h"

enum {
	MAX_PROFILE_BYTES = 1 << 30,
	MAX_KEPT_NAME_BYTES = 4 << 20,
	/* A process is among those that filled the profile if it added one row in this many. */
	HEAVY_SHARE = 64,
};

static size_t profile_bytes(const struct namer *namer)
{
	return profile_memory(&namer->profile) + intern_memory(&namer->locations.keys);
}

static size_t max_profile_bytes(const struct ceiling *ceiling)
{
	size_t share = ceiling->max_bytes / SHARE_OF_PROFILE;

	return share && share < MAX_PROFILE_BYTES ? share : MAX_PROFILE_BYTES;
}

enum sample_room ceiling_room_for(const struct ceiling *ceiling, const struct process *process)
{
	size_t used = profile_bytes(ceiling->namer), limit = max_profile_bytes(ceiling);

	/* Tasks and their times take room too, so there has to be an end even to those. */
	if (used > limit)
		return used > limit + limit / 2 ? ROOM_FOR_NOTHING : ROOM_FOR_TASK;
	/* Tables double as they grow, so the second half is only one step away. */
	if (ceiling->max_bytes && used > limit / 2 && process &&
	    process->profile_rows > profile_rows(&ceiling->namer->profile) / HEAVY_SHARE)
		return ROOM_FOR_LEAF;
	return ROOM_FOR_STACK;
}

static bool uses_more_than(const struct ceiling *ceiling, unsigned eighths)
{
	return ceiling->max_bytes && heap_used_bytes() > ceiling->max_bytes / 8 * eighths;
}

bool ceiling_needs_names_forgotten(const struct ceiling *ceiling)
{
	size_t used = profile_bytes(ceiling->namer);

	return used > MAX_KEPT_NAME_BYTES || used > max_profile_bytes(ceiling) / 4;
}

static bool drop_jit_names(void *pointer, void *context)
{
	struct ceiling *ceiling = context;
	struct process *process = pointer;

	ceiling->shed[SHED_JIT_NAMES] += process->jit != NULL;
	jit_names_settle(&ceiling->namer->jit, process);
	return false;
}

/* For when the caches are empty. A block takes about as much room again as its profile. */
static void shed_detail(struct ceiling *ceiling)
{
	if (uses_more_than(ceiling, 5))
		mapping_budget_shed(ceiling->tracker, mapping_budget_used(ceiling->tracker) / 2);
	if (uses_more_than(ceiling, 5))
		hash_map_sweep(&ceiling->tracker->processes, drop_jit_names, ceiling);
}

void ceiling_keep(struct ceiling *ceiling)
{
	struct images *images = &ceiling->namer->images;

	if (!uses_more_than(ceiling, 6))
		return;

	ceiling->shed[SHED_CACHES]++;
	images_free_sources(images);
	while (images->by_key.count && uses_more_than(ceiling, 5))
		images_close_least_recent(images);
	shed_detail(ceiling);
	malloc_trim(0);
}

void ceiling_relieve(struct ceiling *ceiling)
{
	ceiling->shed[SHED_CACHES]++;
	/*
	 * An image remembers that it has no table, so none can be trusted now. If there is still
	 * room, what failed was a large table, and not one that merely came last.
	 */
	images_close_all(&ceiling->namer->images, heap_has_room());
	shed_detail(ceiling);
	malloc_trim(0);
}

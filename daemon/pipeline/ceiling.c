#include "daemon/pipeline/ceiling.h"

#include <malloc.h>

#include "base/heap.h"
#include "daemon/pipeline/mapping_budget.h"

enum {
	MAX_PROFILE_BYTES = 1 << 30,
	MAX_KEPT_NAME_BYTES = 4 << 20,
	/* A process is among those that filled the profile if it added one row in this many. */
	HEAVY_SHARE = 64,
	/* Of the ceiling: shedding starts above the first, and goes on down to the second. */
	CROWDED_EIGHTHS = 6,
	RELIEVED_EIGHTHS = 5,
	WRITER_BYTES_PER_FRAME = 160, /* For each box of a flame graph, in the hungriest format. */
	/* A stack takes 8 bytes, but several times that to write, so it counts for more. */
	STACK_SURCHARGE_BYTES = 12,
};

static size_t profile_bytes(const struct namer *namer)
{
	return profile_memory(&namer->profile) + intern_memory(&namer->locations.keys) +
	       (size_t)namer->profile.stacks.count * STACK_SURCHARGE_BYTES;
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
	if (ceiling->max_bytes && ceiling->keeps_room_for_others && used > limit / 2 && process &&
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

	ceiling->tally->counts.shed[SHED_JIT_NAMES] += process->jit != NULL;
	jit_names_settle(&ceiling->namer->jit, process);
	return false;
}

/* For when the images are closed. A block takes about as much room again as its profile. */
static void shed_detail(struct ceiling *ceiling)
{
	if (uses_more_than(ceiling, RELIEVED_EIGHTHS))
		jvms_empty(ceiling->jvms);
	if (uses_more_than(ceiling, RELIEVED_EIGHTHS))
		mapping_budget_shed(ceiling->tracker, mapping_budget_used(ceiling->tracker) / 2);
	if (uses_more_than(ceiling, RELIEVED_EIGHTHS))
		hash_map_sweep(&ceiling->tracker->processes, drop_jit_names, ceiling);
}

void ceiling_keep(struct ceiling *ceiling)
{
	struct images *images = &ceiling->namer->images;

	if (!uses_more_than(ceiling, CROWDED_EIGHTHS))
		return;

	ceiling->tally->counts.shed[SHED_CACHES]++;
	idle_images_clear(&images->idle);
	images_free_sources(images);
	while (images->by_key.count && uses_more_than(ceiling, RELIEVED_EIGHTHS))
		images_close_least_recent(images);
	shed_detail(ceiling);
	malloc_trim(0);
}

void ceiling_relieve(struct ceiling *ceiling)
{
	ceiling->tally->counts.shed[SHED_CACHES]++;
	/*
	 * An image remembers that it has no table, so none can be trusted now. If there is still
	 * room, what failed was a large table, and not one that merely came last.
	 */
	images_close_all(&ceiling->namer->images, heap_has_room());
	shed_detail(ceiling);
	malloc_trim(0);
}

bool ceiling_drop_inlined_calls(struct ceiling *ceiling)
{
	struct profile *profile = &ceiling->namer->profile;
	bool has_dropped = false;

	for (uint32_t id = 1; id <= profile->locations.count; id++) {
		struct profile_location *location = profile_location(profile, id);

		for (uint32_t outer; (outer = profile_frame(profile, location->frame)->outer);) {
			location->frame = outer;
			has_dropped = true;
		}
	}
	ceiling->tally->counts.shed[SHED_INLINED_CALLS] += has_dropped;
	return has_dropped;
}

static bool is_deeper_than(const struct profile *profile, uint32_t stack, size_t depth)
{
	for (; stack && depth > 0; depth--)
		stack = profile_stack(profile, stack)->caller;
	return stack;
}

bool ceiling_cut_stacks(struct ceiling *ceiling, size_t max_depth)
{
	struct namer *namer = ceiling->namer;
	struct profile *profile = &namer->profile;
	struct sample_counts *counts = &ceiling->tally->counts;

	/* If all stacks go, so can their table, which may be all that leaves room for the mark. */
	if (max_depth == 0)
		intern_deinit(&profile->stacks);

	uint32_t remedy = advisor_for_stack(&namer->advisor, CAUSE_MEMORY_CEILING, NULL, NULL, 0);
	uint32_t mark =
		tally_mark(ceiling->tally, &namer->locations, CAUSE_MEMORY_CEILING, 0, remedy);
	uint32_t cut = profile_add_stack(profile, 0, mark);
	if (!cut)
		return false;

	for (uint32_t id = 1; id <= profile->keys.count; id++) {
		struct profile_key *key = (struct profile_key *)profile_key(profile, id);
		/* A row of waits does not tell how many records it came from, but it is at least
		 * one. */
		uint64_t samples = key->state == PROFILE_RUNNING ?
					   profile->values.items[id - 1].of[COLUMN_COUNT] :
					   1;

		if (!is_deeper_than(profile, key->stack, max_depth))
			continue;
		if (samples > counts->verdicts[key->verdict])
			samples = counts->verdicts[key->verdict];
		counts->verdicts[key->verdict] -= samples;
		counts->verdicts[VERDICT_INCOMPLETE] += samples;
		/* One that is marked already may have been counted. */
		if (key->verdict != PROFILE_INCOMPLETE)
			counts->shed[SHED_STACKS] += samples;
		key->stack = cut;
		key->verdict = PROFILE_INCOMPLETE;
	}
	return true;
}

void ceiling_fit_for_writing(struct ceiling *ceiling)
{
	const struct profile *profile = &ceiling->namer->profile;
	size_t frames = 0;

	for (uint32_t id = 1; ceiling->max_bytes && id <= profile->stacks.count; id++)
		for (uint32_t frame =
			     profile_location(profile, profile_stack(profile, id)->location)->frame;
		     frame; frame = profile_frame(profile, frame)->outer)
			frames++;
	if (frames * WRITER_BYTES_PER_FRAME > ceiling->max_bytes)
		ceiling_drop_inlined_calls(ceiling);
}

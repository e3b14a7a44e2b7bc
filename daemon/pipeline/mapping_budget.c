#include "daemon/pipeline/mapping_budget.h"

#include "base/array.h"

#define IDLE_NS (10 * NS_PER_SECOND)

struct shedding {
	struct tracker *tracker;
	size_t used;
	size_t goal;
	size_t min_count; /* Of a process that is thinned. */
	uint64_t seen_before_ns; /* A process that is emptied. */
};

size_t mapping_budget_used(const struct tracker *tracker)
{
	size_t used = 0;

	for (size_t i = 0; i < tracker->processes.capacity; i++) {
		const struct process *process = tracker->processes.slots[i].pointer;

		used += process ? process->space.count : 0;
	}
	return used;
}

static bool thin_if_large(void *pointer, void *context)
{
	struct address_space *space = &((struct process *)pointer)->space;
	struct shedding *shedding = context;
	size_t count = space->count;

	if (shedding->used > shedding->goal && count >= shedding->min_count) {
		address_space_thin(space);
		shedding->used -= count - space->count;
		shedding->tracker->dropped_mappings += count - space->count;
	}
	return false;
}

static bool empty_if_idle(void *pointer, void *context)
{
	struct process *process = pointer;
	struct shedding *shedding = context;
	size_t count = process->space.count;

	if (shedding->used > shedding->goal && count &&
	    process->last_seen_ns < shedding->seen_before_ns) {
		address_space_deinit(&process->space);
		process->space.dropped = count;
		process->needs_reading = true;
		shedding->used -= count;
		shedding->tracker->dropped_mappings += count;
	}
	return false;
}

void mapping_budget_shed(struct tracker *tracker, size_t goal)
{
	struct shedding shedding = { tracker, mapping_budget_used(tracker), goal,
				     .min_count = MAX_MAPPINGS / 2 };

	for (; shedding.used > goal && shedding.min_count >= FEW_MAPPINGS; shedding.min_count /= 2)
		hash_map_sweep(&tracker->processes, thin_if_large, &shedding);

	const uint64_t idle_ns[] = { IDLE_NS, IDLE_NS / 10, IDLE_NS / 100 };
	for (size_t i = 0; shedding.used > goal && i < ARRAY_LEN(idle_ns); i++) {
		shedding.seen_before_ns =
			tracker->sampled_ns > idle_ns[i] ? tracker->sampled_ns - idle_ns[i] : 0;
		hash_map_sweep(&tracker->processes, empty_if_idle, &shedding);
	}
	shedding.seen_before_ns = UINT64_MAX;
	if (shedding.used > goal)
		hash_map_sweep(&tracker->processes, empty_if_idle, &shedding);
}

void mapping_budget_keep(struct tracker *tracker)
{
	if (!tracker->max_mappings || tracker->added_mappings < tracker->max_mappings / 8)
		return;
	tracker->added_mappings = 0;
	mapping_budget_shed(tracker, tracker->max_mappings / 8 * 7);
}

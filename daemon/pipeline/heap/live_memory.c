#include "daemon/pipeline/heap/live_memory.h"

#include <unistd.h>

enum {
	MAX_MAPPINGS = 1 << 17, /* Of one process: twice what Linux allows by default. */
	MAX_LEFT_BLOCKS = 1 << 21,
};

struct heap_process {
	uint32_t pid;
	VECTOR(struct live_block) blocks;
	struct hash_map places; /* For each block's address, 1 more than its index. */
	/* The highest first, since that is the order in which the kernel gives them out. */
	VECTOR(struct live_block) mappings;
};

/* Memory that its process never freed. Only the end of the run tells whether that is a leak. */
struct left_block {
	struct live_block block;
	struct heap_moment exit;
};

struct ending {
	struct live_memory *live;
	struct heap_moment now;
	enum heap_event cause;
	bool is_end_of_run;
};

static uint64_t whole_pages(uint64_t size)
{
	uint64_t page = getpagesize();

	return size > UINT64_MAX - page ? size : (size + page - 1) / page * page;
}

static bool is_mapping(const struct sample_heap *event)
{
	return event->event == HEAP_MAPPED || event->event == HEAP_REMAPPED;
}

uint64_t heap_event_weight(const struct sample_heap *event, uint64_t sampled_weight)
{
	return is_mapping(event) ? whole_pages(event->size) : sampled_weight;
}

static void count_bytes(struct live_memory *live, struct profile_key key,
			enum profile_column column, uint64_t bytes)
{
	struct profile_value value = { 0 };

	value.of[column] = bytes;
	profile_count(live->profile, key, value);
}

static void count_freed(struct live_memory *live, struct profile_key key, uint32_t tick,
			uint64_t bytes)
{
	key.tick = tick > key.tick ? tick : key.tick;
	count_bytes(live, key, COLUMN_FREED, bytes);
}

static void count_live(struct live_memory *live, const struct live_block *block)
{
	count_bytes(live, block->key, COLUMN_WEIGHT, block->weight);
	if (block->weight > block->size)
		live->counts->variance +=
			(double)block->weight * (double)(block->weight - block->size);
}

static void free_block(struct live_memory *live, struct heap_process *process, uint64_t address,
		       uint64_t born_before_ns, uint32_t tick)
{
	size_t place = hash_map_get(&process->places, address).number;
	struct live_block *block = place ? &process->blocks.items[place - 1] : NULL;

	if (!block || block->born_ns > born_before_ns)
		return;
	count_freed(live, block->key, tick, block->weight);
	*block = process->blocks.items[--process->blocks.count];
	/* It replaces an entry, and so cannot fail. */
	hash_map_put(&process->places, (struct hash_slot){ block->address, .number = place });
	hash_map_remove(&process->places, address);
}

static bool add_block(struct heap_process *process, struct live_block block)
{
	return vector_reserve(&process->blocks, process->blocks.count + 1) &&
	       hash_map_put(
		       &process->places,
		       (struct hash_slot){ block.address, .number = process->blocks.count + 1 }) &&
	       vector_push(&process->blocks, block);
}

/* Returns the index of the highest mapping that begins below the address. */
static size_t first_below(const struct heap_process *process, uint64_t address)
{
	size_t low = 0, high = process->mappings.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (process->mappings.items[middle].address < address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static bool add_mapping(struct heap_process *process, struct live_block mapping)
{
	size_t index = first_below(process, mapping.address);

	if (process->mappings.count == MAX_MAPPINGS || !vector_push(&process->mappings, mapping))
		return false;

	struct live_block *place = &process->mappings.items[index];
	memmove(place + 1, place, (process->mappings.count - 1 - index) * sizeof(*place));
	*place = mapping;
	return true;
}

static void keep_part(struct live_memory *live, struct heap_process *process,
		      struct live_block part, uint64_t start, uint64_t end, uint32_t tick)
{
	part.address = start;
	part.size = part.weight = end - start;
	if (start < end && !add_mapping(process, part)) {
		live->counts->unwatched_bytes += part.weight;
		count_freed(live, part.key, tick, part.weight);
	}
}

static void unmap(struct live_memory *live, struct heap_process *process, uint64_t start,
		  uint64_t size, uint64_t born_before_ns, uint32_t tick)
{
	uint64_t end = start + whole_pages(size);

	for (uint64_t below = end; below > start;) {
		size_t index = first_below(process, below);
		if (index == process->mappings.count)
			return;

		struct live_block *place = &process->mappings.items[index], old = *place;
		uint64_t old_end = old.address + old.size;
		if (old_end <= start)
			return;
		below = old.address;
		if (old.born_ns > born_before_ns)
			continue;

		uint64_t cut_start = start > old.address ? start : old.address;
		uint64_t cut_end = end < old_end ? end : old_end;
		memmove(place, place + 1, (--process->mappings.count - index) * sizeof(*place));
		count_freed(live, old.key, tick, cut_end - cut_start);
		keep_part(live, process, old, old.address, cut_start, tick);
		keep_part(live, process, old, cut_end, old_end, tick);
	}
}

bool live_memory_wants(const struct live_memory *live, uint32_t pid,
		       const struct sample_heap *event)
{
	const struct heap_process *process = hash_map_get(&live->processes, pid).pointer;
	if (event->event != HEAP_REMAPPED || !process)
		return event->event < HEAP_REMAPPED;

	size_t index = first_below(process, event->old_address + 1);
	return index < process->mappings.count &&
	       event->old_address - process->mappings.items[index].address <
		       process->mappings.items[index].size;
}

static struct heap_process *find_or_add(struct live_memory *live, uint32_t pid)
{
	struct heap_process *known = hash_map_get(&live->processes, pid).pointer;
	struct heap_process *process = known ?: calloc(1, sizeof(*process));

	if (!known && process &&
	    !hash_map_put(&live->processes, (struct hash_slot){ pid, .pointer = process })) {
		free(process);
		return NULL;
	}
	if (process)
		process->pid = pid;
	return process;
}

void live_memory_add(struct live_memory *live, struct heap_moment now,
		     const struct sample_heap *event, struct profile_key key, uint64_t weight)
{
	struct heap_process *process = find_or_add(live, now.pid);
	struct live_block block = { key, event->address, is_mapping(event) ? weight : event->size,
				    weight, now.time_ns };

	if (weight > block.size && weight > live->counts->longest_period)
		live->counts->longest_period = weight;
	/* Whatever was at this address must have been released. */
	if (process && is_mapping(event))
		unmap(live, process, block.address, block.size, UINT64_MAX, now.tick);
	else if (process)
		free_block(live, process, block.address, UINT64_MAX, now.tick);

	if (!process || event->event == HEAP_ALLOCATED_UNWATCHED ||
	    !(is_mapping(event) ? add_mapping(process, block) : add_block(process, block))) {
		live->counts->unwatched_bytes += weight;
		count_freed(live, key, now.tick, weight);
	}
}

static bool is_doubted(const struct live_memory *live, uint32_t pid, uint64_t address)
{
	return live->state->doubts[heap_doubt_slot(pid, address)];
}

static void end_block(const struct ending *ending, const struct live_block *block, bool is_in_doubt)
{
	struct live_memory *live = ending->live;

	live->counts->doubtful_bytes += is_in_doubt ? block->weight : 0;
	if (!is_in_doubt && ending->is_end_of_run)
		count_live(live, block);
	else if (is_in_doubt || ending->cause != HEAP_EXITED ||
		 live->left.count == MAX_LEFT_BLOCKS ||
		 !vector_push(&live->left, (struct left_block){ *block, ending->now }))
		count_freed(live, block->key, ending->now.tick, block->weight);
}

static bool end_process(void *pointer, void *context)
{
	const struct ending *ending = context;
	const struct live_memory *live = ending->live;
	struct heap_process *process = pointer;
	bool doubts_all = is_doubted(live, process->pid, DOUBT_OF_PROCESS);
	bool doubts_mappings = doubts_all || is_doubted(live, process->pid, DOUBT_OF_MAPPINGS);

	for (size_t i = 0; i < process->blocks.count; i++)
		end_block(ending, &process->blocks.items[i],
			  doubts_all ||
				  is_doubted(live, process->pid, process->blocks.items[i].address));
	for (size_t i = 0; i < process->mappings.count; i++)
		end_block(ending, &process->mappings.items[i], doubts_mappings);
	vector_deinit(&process->blocks);
	vector_deinit(&process->mappings);
	hash_map_deinit(&process->places);
	free(process);
	return true;
}

void live_memory_release(struct live_memory *live, struct heap_moment now,
			 const struct sample_heap *event)
{
	struct heap_process *process = hash_map_get(&live->processes, now.pid).pointer;

	if (!process)
		return;
	if (event->event == HEAP_FREED) {
		free_block(live, process, event->address, event->began_ns, now.tick);
	} else if (event->event == HEAP_UNMAPPED) {
		unmap(live, process, event->address, event->size, event->began_ns, now.tick);
	} else {
		hash_map_remove(&live->processes, now.pid);
		end_process(process, &(struct ending){ live, now, event->event, false });
	}
}

void live_memory_finish(struct live_memory *live, uint32_t last_tick, uint64_t exits_count_from_ns)
{
	hash_map_sweep(&live->processes, end_process,
		       &(struct ending){ live, { .tick = last_tick }, .is_end_of_run = true });
	for (size_t i = 0; i < live->left.count; i++) {
		const struct left_block *left = &live->left.items[i];

		if (exits_count_from_ns && left->exit.time_ns >= exits_count_from_ns) {
			count_live(live, &left->block);
			live->counts->bytes_at_exit += left->block.weight;
		} else {
			count_freed(live, left->block.key, left->exit.tick, left->block.weight);
		}
	}
	hash_map_deinit(&live->processes);
	vector_deinit(&live->left);
}

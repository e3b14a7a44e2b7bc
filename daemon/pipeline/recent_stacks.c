#include "daemon/pipeline/recent_stacks.h"

static struct recent_frame identify(const struct staged_frame *frame)
{
	if (frame->location)
		return (struct recent_frame){ .location = frame->location };

	const struct code_region *region = frame->native->region;
	return (struct recent_frame){ .image_key = mapping_of_region(region)->image->key,
				      .elf_vaddr = frame->native->runtime_addr - region->bias };
}

static bool is_same_frame(struct recent_frame a, struct recent_frame b)
{
	return a.image_key == b.image_key && a.elf_vaddr == b.elf_vaddr && a.location == b.location;
}

static void prefetch_locations(const struct frame_stage *stage, size_t first)
{
	struct location_key keys[INTERN_BATCH];
	size_t count = 0;

	for (size_t i = stage->count; i-- > first && count < INTERN_BATCH;) {
		struct recent_frame frame = identify(&stage->frames[i]);

		keys[count++] = (struct location_key){ frame.image_key, frame.elf_vaddr, 0 };
	}
	intern_prefetch(&stage->namer->locations.keys, keys, count);
}

uint32_t recent_stacks_add(struct recent_stacks *recent, struct frame_stage *stage, uint32_t tid)
{
	struct recent_frame *known = recent->frames[tid % RECENT_THREADS];
	size_t *known_depth = &recent->depths[tid % RECENT_THREADS];
	size_t depth = 0;

	while (depth < *known_depth && depth < stage->count &&
	       is_same_frame(known[depth], identify(&stage->frames[depth])))
		depth++;
	*known_depth = depth;
	prefetch_locations(stage, depth);

	uint32_t stack = depth ? known[depth - 1].stack : 0;
	for (; depth < stage->count; depth++) {
		struct recent_frame frame = identify(&stage->frames[depth]);

		stack = frame.stack =
			profile_add_stack(&stage->namer->profile, stack,
					  frame_stage_locate(stage, &stage->frames[depth]));
		if (!stack)
			break;
		if (depth < RECENT_DEPTH)
			known[(*known_depth)++] = frame;
	}
	return stack;
}

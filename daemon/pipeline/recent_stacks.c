#include "daemon/pipeline/recent_stacks.h"

static void prefetch_locations(const struct frame_stage *stage, size_t first)
{
	struct location_key keys[INTERN_BATCH];
	size_t count = 0;

	for (size_t i = stage->count; i-- > first && count < INTERN_BATCH;) {
		struct frame_identity frame = stage->frames[i].identity;

		keys[count++] = (struct location_key){ frame.image_key, frame.elf_vaddr, 0 };
	}
	intern_prefetch(&stage->namer->locations.keys, keys, count);
}

uint32_t recent_stacks_add(struct recent_stacks *recent, struct frame_stage *stage, uint32_t tid)
{
	struct recent_stack *last = &recent->of_threads[tid % RECENT_THREADS];
	size_t depth = 0;

	while (depth < last->depth && depth < stage->count &&
	       memcmp(&last->frames[depth], &stage->frames[depth].identity,
		      sizeof(*last->frames)) == 0)
		depth++;
	last->depth = depth;
	prefetch_locations(stage, depth);

	uint32_t stack = depth ? last->stacks[depth - 1] : 0;
	for (; depth < stage->count; depth++) {
		const struct staged_frame *frame = &stage->frames[depth];

		stack = profile_add_stack(&stage->namer->profile, stack,
					  frame_stage_locate(stage, frame));
		if (!stack)
			break;
		if (depth < RECENT_DEPTH) {
			last->frames[depth] = frame->identity;
			last->stacks[depth] = stack;
			last->depth++;
		}
	}
	return stack;
}

#include "output/stack_walk.h"

void stack_walk_release(struct stack_walk *walk)
{
	vector_deinit(&walk->memos);
	vector_deinit(&walk->pending);
}

static uint32_t walk_location(struct stack_walk *walk, uint32_t number,
			      const struct profile_stack *stack)
{
	const struct profile *profile = walk->profile;
	uint32_t frame = profile_location(profile, stack->location)->frame;
	size_t floor = walk->pending.count;

	if (walk->skips_kernel && profile_frame(profile, frame)->kind == FRAME_KERNEL)
		return number;
	for (uint32_t outer; (outer = profile_frame(profile, frame)->outer); frame = outer)
		walk->failed |= !vector_push(&walk->pending, frame);
	number = walk->step(walk->context, number, stack, frame);
	while (walk->pending.count > floor)
		number = walk->step(walk->context, number, stack,
				    walk->pending.items[--walk->pending.count]);
	return number;
}

uint32_t stack_walk(struct stack_walk *walk, uint32_t start, uint32_t stack)
{
	if (!walk->memos.count)
		walk->failed |= !vector_zero(&walk->memos, walk->profile->stacks.count + 1);
	if (walk->failed)
		return 0;

	struct stack_memo *memos = walk->memos.items;
	for (; stack && (memos[stack].start != start || !memos[stack].end);
	     stack = profile_stack(walk->profile, stack)->caller)
		walk->failed |= !vector_push(&walk->pending, stack);

	uint32_t number = stack ? memos[stack].end : start;
	while (walk->pending.count > 0) {
		stack = walk->pending.items[--walk->pending.count];
		number = walk_location(walk, number, profile_stack(walk->profile, stack));
		memos[stack] = (struct stack_memo){ start, number };
	}
	return number;
}

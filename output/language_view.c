#include "output/language_view.h"

#include <string.h>

#include "base/scoped.h"

/* What becomes of one of the profile's stacks. */
struct outline {
	uint32_t stack; /* Of the frames that would stay. */
	uint8_t task_frames; /* How many of its first frames name a task. */
	bool has_language;
};

/* Folded text has no tasks. Its first frame is the process, and its second may be the thread. */
static unsigned count_task_frames(const struct profile *profile, const struct view *view)
{
	if (profile->tasks.count && profile_task(profile, 1)->labels[LABEL_PROCESS])
		return 0;
	return view->threads ? 2 : 1;
}

static bool is_of_language(const struct profile *profile, const struct profile_frame *frame)
{
	return frame_is_language(frame->kind) ||
	       (frame->kind == FRAME_JIT &&
		strcmp(profile_string(profile, frame->name), UNNAMED_JIT_NAME) != 0);
}

static bool stays(enum frame_kind kind)
{
	return kind != FRAME_NATIVE && kind != FRAME_INLINED && kind != FRAME_KERNEL;
}

/* Returns a location like this one, but without the calls that are inlined there; or 0. */
static uint32_t without_inlined_calls(struct profile *profile, uint32_t id)
{
	struct profile_location location = *profile_location(profile, id);

	if (!profile_frame(profile, location.frame)->outer)
		return id;
	location.frame = profile_outermost_frame(profile, id);
	return profile_add_location(profile, location);
}

/* A stack's number is above its caller's, so one pass upwards finds every caller done. */
static bool outline_stacks(struct profile *profile, unsigned task_frames, struct outline *outlines)
{
	SCOPED(heap) uint32_t *locations = calloc(profile->locations.count + 1, sizeof(*locations));

	if (!locations)
		return false;
	for (uint32_t id = 1, count = profile->stacks.count; id <= count; id++) {
		struct profile_stack stack = *profile_stack(profile, id);
		const struct profile_frame *frame =
			profile_frame(profile, profile_outermost_frame(profile, stack.location));
		struct outline *outline = &outlines[id];

		*outline = outlines[stack.caller];
		outline->has_language |= is_of_language(profile, frame);
		if (outline->task_frames < task_frames)
			outline->task_frames++;
		else if (!stays(frame->kind))
			continue;
		if (!locations[stack.location])
			locations[stack.location] = without_inlined_calls(profile, stack.location);
		outline->stack =
			profile_add_stack(profile, outline->stack, locations[stack.location]);
		if (!outline->stack)
			return false;
	}
	return true;
}

static bool take_outline(void *outlines, struct profile_key *key)
{
	const struct outline *outline = (const struct outline *)outlines + key->stack;

	if (outline->has_language)
		key->stack = outline->stack;
	return true;
}

bool profile_keep_language(struct profile *profile, const struct view *view, uint64_t *out_samples)
{
	SCOPED(heap)
	struct outline *outlines = calloc(profile->stacks.count + 1, sizeof(*outlines));

	if (!outlines || !outline_stacks(profile, count_task_frames(profile, view), outlines))
		return false;

	*out_samples = 0;
	for (uint32_t id = 1; id <= profile->keys.count; id++)
		if (outlines[profile_key(profile, id)->stack].has_language)
			*out_samples += profile->values.items[id - 1].of[COLUMN_COUNT];
	return profile_rekey(profile, take_outline, outlines);
}

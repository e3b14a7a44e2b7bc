#include "output/history/holes.h"

struct holes holes_between(struct holes holes, int64_t start_ms, int64_t end_ms)
{
	while (holes.count && holes.items[0].end_ms <= start_ms) {
		holes.items++;
		holes.count--;
	}
	while (holes.count && holes.items[holes.count - 1].start_ms >= end_ms)
		holes.count--;
	return holes;
}

static bool holes_have_time(struct holes holes, int64_t time_ms)
{
	for (size_t i = 0; i < holes.count; i++)
		if (hole_has_time(holes.items[i], time_ms))
			return true;
	return false;
}

bool holes_leave_any(struct holes holes, const struct selection *selection, int64_t start_ms,
		     int64_t end_ms)
{
	int64_t first_ms = start_ms > selection->since_ms ? start_ms : selection->since_ms;

	for (size_t i = 0; i < holes.count; i++)
		if (hole_has_time(holes.items[i], first_ms) &&
		    (first_ms = holes.items[i].end_ms) >= end_ms)
			return false;
	return selection_needs(selection, first_ms, end_ms);
}

static void keep_spans(struct holes holes, bool keeps_inside, const struct selection *selection,
		       struct profile *profile)
{
	size_t kept = 0;

	for (size_t i = 0; i < profile->spans.count; i++) {
		struct profile_span span = profile->spans.items[i];
		int64_t first_ms =
			span.start_ms > selection->since_ms ? span.start_ms : selection->since_ms;

		if (holes_have_time(holes, first_ms) == keeps_inside)
			profile->spans.items[kept++] = span;
	}
	profile->spans.count = kept;
}

void holes_cut(struct holes holes, const struct selection *selection, struct profile *block)
{
	if (!holes.count)
		return;
	keep_spans(holes, false, selection, block);
	for (uint32_t id = 1; id <= block->keys.count; id++)
		if (holes_have_time(holes, profile_time_of(block, profile_key(block, id)->tick)))
			block->values.items[id - 1] = (struct profile_value){ 0 };
}

void hole_keep_spans(struct hole hole, const struct selection *selection, struct profile *profile)
{
	keep_spans((struct holes){ &hole, 1 }, true, selection, profile);
}

#include "daemon/pipeline/heap/heap_rows.h"

#include "output/code_origin.h"

enum {
	MAX_WRAPPER_FRAMES = 4 /* From mmap to the allocator that called it. */
};

/*
 * The probes pass over a mapping that is made within malloc. But an allocator also maps as it
 * starts, in free, or on a thread of its own, and then hands that memory out through malloc.
 */
static bool is_made_by_allocator(const struct profile *profile, uint32_t stack)
{
	for (size_t i = 0; stack && i < MAX_WRAPPER_FRAMES; i++) {
		const struct profile_stack *top = profile_stack(profile, stack);
		const struct profile_frame *frame =
			profile_frame(profile, profile_outermost_frame(profile, top->location));

		if (i > 0 && code_is_of_allocator(profile, frame,
						  profile_location(profile, top->location)->binary))
			return true;
		stack = top->caller;
	}
	return false;
}

bool heap_rows_add(struct sample_rows *rows, const struct sample_view *view, struct profile_key key,
		   struct locations *locations)
{
	const struct sample_heap *event = view->sections[SECTION_HEAP].payload;

	if (event->event == HEAP_MAPPED &&
	    is_made_by_allocator(locations->profile, rows->stack.stack))
		return true;
	key.stack = profile_add_stack(locations->profile, rows->stack.stack,
				      locations_mark(locations, ALLOCATED_MARK));
	rows->items[rows->count++] = (struct sample_row){
		key, .value = { { [COLUMN_COUNT] = 1,
				  [COLUMN_ALLOCATED] =
					  heap_event_weight(event, view->sample->weight_ns) } }
	};
	return key.stack;
}

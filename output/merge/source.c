#include "output/merge/source.h"

enum {
	CACHED_KEYS = 16 << 10 /* A table of this many stays in a CPU's cache. */
};

static uint32_t take_string(struct merge *merge, uint32_t id)
{
	uint32_t *taken = &merge->scratch->strings.items[id];

	if (!id || *taken)
		return *taken;

	/* Adding a string first makes it safe to show, which costs more than finding it. */
	const char *text = profile_string(merge->from, id);
	*taken = intern_find(&merge->to->strings, text) ?: profile_add_string(merge->to, text);
	merge->failed |= !*taken;
	return *taken;
}

struct place merge_place_of(struct merge *merge, const struct profile_location *location,
			     uint32_t frame_id)
{
	const struct profile_frame *from = profile_frame(merge->from, frame_id);
	struct place place = { .frame = { .name = take_string(merge, from->name),
					  .kind = from->kind } };

	/* A script's names repeat, as its lambdas' do, so the definition tells functions apart. */
	if (merge->merger->selection.lines || frame_is_language(from->kind)) {
		place.frame.file = take_string(merge, from->file);
		place.frame.start_line = from->start_line;
	}
	if (merge->merger->selection.lines)
		place.frame.line = from->line;
	place.binary = take_string(merge, location->binary);
	place.build_id = take_string(merge, location->build_id);
	place.remedy = take_string(merge, location->remedy);
	return place;
}

uint32_t merge_take_place(struct merge *merge, struct place place)
{
	struct merger *merger = merge->merger;
	uint32_t number = intern_add(&merger->places, &place);

	if (number > merger->place_locations.count) {
		struct profile_location added = { .binary = place.binary,
						  .frame =
							  profile_add_frame(merge->to, place.frame),
						  .build_id = place.build_id,
						  .remedy = place.remedy };

		if (!vector_push(&merger->place_locations, profile_add_location(merge->to, added)))
			return 0;
	}
	return number ? merger->place_locations.items[number - 1] : 0;
}

uint32_t merge_take_task(struct merge *merge, uint32_t id)
{
	const struct selection *selection = &merge->merger->selection;
	struct profile_task task = *profile_task(merge->from, id);

	if (selection->choose && !selection->choose(selection->context, merge->from, &task))
		return NOT_CHOSEN;
	if (merge->merger->has_joined_threads)
		task.labels[LABEL_THREAD] = 0;
	for (size_t i = 0; i < LABEL_COUNT; i++)
		task.labels[i] = take_string(merge, task.labels[i]);
	return profile_add_task(merge->to, task);
}

uint32_t merge_take_frame(void *context, uint32_t caller, const struct profile_stack *stack,
			   uint32_t frame)
{
	struct merge *merge = context;
	const struct profile_location *from = profile_location(merge->from, stack->location);
	uint32_t *innermost = &merge->scratch->locations.items[stack->location];
	bool is_innermost = frame == from->frame;
	uint32_t location = is_innermost && *innermost ?
				    *innermost :
				    merge_take_place(merge, merge_place_of(merge, from, frame));
	uint32_t taken = profile_add_stack(merge->to, caller, location);

	if (is_innermost)
		*innermost = location;
	merge->failed |= !taken;
	return taken;
}

/* Finds the keys that are there already, and asks for their values, all in one wait for memory. */
static void find_keys(const struct profile *to, const struct merged_row *rows, size_t count,
		      uint32_t *ids)
{
	struct profile_key keys[INTERN_BATCH];

	for (size_t i = 0; i < count; i++)
		keys[i] = rows[i].key;
	intern_prefetch(&to->keys, keys, count);
	for (size_t i = 0; i < count; i++) {
		ids[i] = intern_find(&to->keys, &keys[i]);
		if (ids[i])
			__builtin_prefetch(&to->values.items[ids[i] - 1]);
	}
}

void merge_add_rows(struct merge *merge, const struct merged_row *rows, size_t count)
{
	struct profile *to = merge->to;
	uint32_t ids[INTERN_BATCH] = { 0 };

	if (count && to->keys.count > CACHED_KEYS)
		find_keys(to, rows, count, ids);
	for (size_t i = 0; i < count; i++) {
		if (ids[i])
			profile_value_add(&to->values.items[ids[i] - 1], rows[i].value);
		else
			merge->failed |= !profile_count(to, rows[i].key, rows[i].value);
	}
}

#include "output/merge/source.h"

#include "base/array.h"

void merge_scratch_deinit(struct merge_scratch *scratch)
{
	stack_walk_release(&scratch->walk);
	vector_deinit(&scratch->strings);
	vector_deinit(&scratch->locations);
	vector_deinit(&scratch->tasks);
	vector_deinit(&scratch->stacks);
	vector_deinit(&scratch->rows);
	vector_deinit(&scratch->latest_rows);
	vector_deinit(&scratch->new_stacks);
	vector_deinit(&scratch->new_locations);
}

static bool add_span(struct merger *merger, struct profile_span span)
{
	const struct selection *selection = &merger->selection;

	if (span.end_ms <= selection->since_ms || span.start_ms >= selection->until_ms)
		return true;
	if (selection->sink)
		return vector_push(&merger->profile->spans, span);
	if (span.start_ms < selection->since_ms)
		span.start_ms = selection->since_ms;
	if (span.end_ms > selection->until_ms)
		span.end_ms = selection->until_ms;
	return profile_add_span(merger->profile, span);
}

void merge_begin(struct merge *merge, struct merger *merger, const struct profile *from)
{
	struct merge_scratch *scratch = &merge->scratch;

	*merge = (struct merge){ merger, merger->profile, from, .time_ms = INT64_MIN,
				 .shortest_period_ns = UINT64_MAX };
	pthread_mutex_lock(&merger->names_lock);
	if (merger->spare_count)
		*scratch = merger->spare_scratches[--merger->spare_count];
	merge->tick_ms = merge->to->tick_ms;
	for (size_t i = 0; i < from->spans.count; i++)
		merge->failed |= !add_span(merger, from->spans.items[i]);
	pthread_mutex_unlock(&merger->names_lock);

	scratch->stacks.count = 0;
	merge->failed |= !vector_zero(&scratch->strings, from->strings.count + 1) ||
			 !vector_zero(&scratch->locations, from->locations.count + 1) ||
			 !vector_zero(&scratch->tasks, from->tasks.count + 1);
}

bool merge_end(struct merge *merge)
{
	struct merger *merger = merge->merger;

	pthread_mutex_lock(&merger->names_lock);
	if (merge->shortest_period_ns < merger->shortest_period_ns)
		merger->shortest_period_ns = merge->shortest_period_ns;
	if (merge->longest_period_ns > merger->longest_period_ns)
		merger->longest_period_ns = merge->longest_period_ns;
	if (merger->spare_count < ARRAY_LEN(merger->spare_scratches))
		merger->spare_scratches[merger->spare_count++] = merge->scratch;
	else
		merge_scratch_deinit(&merge->scratch);
	pthread_mutex_unlock(&merger->names_lock);
	return !merge->failed;
}

static uint32_t take_string(struct merge *merge, uint32_t id)
{
	uint32_t *taken = &merge->scratch.strings.items[id];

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

static uint32_t choose_task(struct merge *merge, uint32_t id)
{
	const struct selection *selection = &merge->merger->selection;
	struct profile_task task = *profile_task(merge->from, id);

	if (selection->choose && !selection->choose(selection->context, merge->from, &task))
		return NOT_CHOSEN;
	if (merger_has_joined_threads(merge->merger))
		task.labels[LABEL_THREAD] = 0;
	for (size_t i = 0; i < LABEL_COUNT; i++)
		task.labels[i] = take_string(merge, task.labels[i]);
	return profile_add_task(merge->to, task);
}

uint32_t merge_take_task(struct merge *merge, uint32_t id)
{
	if (!merge->holds_names_lock)
		pthread_mutex_lock(&merge->merger->names_lock);

	uint32_t taken = choose_task(merge, id);
	if (!merge->holds_names_lock)
		pthread_mutex_unlock(&merge->merger->names_lock);
	merge->failed |= !taken;
	return taken ?: NOT_CHOSEN;
}

uint32_t merge_take_frame(void *context, uint32_t caller, const struct profile_stack *stack,
			  uint32_t frame)
{
	struct merge *merge = context;
	const struct profile_location *from = profile_location(merge->from, stack->location);
	uint32_t *innermost = &merge->scratch.locations.items[stack->location];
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

#include "output/profile.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"

enum {
	STRING_SIZE = 1025
};

struct profile_measure measure_of_samples(const char *name, const char *unit,
					  enum profile_column shown)
{
	struct profile_measure measure = { .columns[COLUMN_COUNT] = { "samples", "count" },
					   .columns[COLUMN_LONGEST_WAIT] = { "longest_wait",
									     "nanoseconds" },
					   .shown = shown };
	struct column_type *weight = &measure.columns[COLUMN_WEIGHT];

	snprintf(weight->name, sizeof(weight->name), "%s", name);
	snprintf(weight->unit, sizeof(weight->unit), "%s", unit);
	return measure;
}

struct profile_measure measure_of_heap(void)
{
	struct profile_measure measure = measure_of_samples("inuse_space", "bytes", COLUMN_WEIGHT);

	measure.columns[COLUMN_ALLOCATED] = MEASURE_ALLOCATED.columns[COLUMN_WEIGHT];
	return measure;
}

void profile_init(struct profile *profile)
{
	*profile = (struct profile){ .measure = MEASURE_CPU,
				     .frames.key_size = sizeof(struct profile_frame),
				     .stacks = { sizeof(struct profile_stack), .is_tree = true },
				     .tasks.key_size = sizeof(struct profile_task),
				     .keys.key_size = sizeof(struct profile_key) };
}

void profile_deinit(struct profile *profile)
{
	intern_deinit(&profile->strings);
	intern_deinit(&profile->frames);
	vector_deinit(&profile->locations);
	intern_deinit(&profile->stacks);
	intern_deinit(&profile->tasks);
	intern_deinit(&profile->keys);
	vector_deinit(&profile->values);
	vector_deinit(&profile->spans);
	vector_deinit(&profile->comments);
}

void profile_clear_samples(struct profile *profile)
{
	intern_clear(&profile->stacks);
	intern_clear(&profile->tasks);
	intern_clear(&profile->keys);
	profile->values.count = profile->spans.count = 0;
}

void profile_clear(struct profile *profile)
{
	profile_clear_samples(profile);
	intern_clear(&profile->strings);
	intern_clear(&profile->frames);
	profile->locations.count = profile->comments.count = 0;
}

uint32_t profile_add_string(struct profile *profile, const char *text)
{
	char inert[STRING_SIZE];

	text_copy_inert(inert, sizeof(inert), text);
	return intern_add(&profile->strings, inert);
}

uint32_t profile_add_frame(struct profile *profile, struct profile_frame frame)
{
	return frame.name ? intern_add(&profile->frames, &frame) : 0;
}

uint32_t profile_add_location(struct profile *profile, struct profile_location location)
{
	return location.frame && vector_push(&profile->locations, location) ?
		       profile->locations.count :
		       0;
}

uint32_t profile_add_stack(struct profile *profile, uint32_t caller, uint32_t location)
{
	struct profile_stack stack = { caller, location };

	return location ? intern_add(&profile->stacks, &stack) : 0;
}

uint32_t profile_add_task(struct profile *profile, struct profile_task task)
{
	return intern_add(&profile->tasks, &task);
}

bool profile_add_span(struct profile *profile, struct profile_span span)
{
	size_t count = profile->spans.count;
	struct profile_span *last = count ? &profile->spans.items[count - 1] : NULL;

	if (!count || last->end_ms != span.start_ms || last->lost || span.lost)
		return vector_push(&profile->spans, span);
	last->end_ms = span.end_ms;
	return true;
}

bool profile_count(struct profile *profile, struct profile_key key, struct profile_value value)
{
	if (!key.task || !vector_reserve(&profile->values, profile->values.count + 1))
		return false;

	uint32_t id = intern_add(&profile->keys, &key);
	if (!id)
		return false;
	if (id > profile->values.count)
		profile->values.items[profile->values.count++] = (struct profile_value){ 0 };
	profile_value_add(&profile->values.items[id - 1], value);
	return true;
}

bool profile_rekey(struct profile *profile, bool (*edit)(void *context, struct profile_key *key),
		   void *context)
{
	const struct intern_table old_keys = profile->keys;
	bool is_whole = true;

	/* A key never moves to a later place, so keys and values are rewritten where they are. */
	intern_clear(&profile->keys);
	profile->values.count = 0;
	for (uint32_t id = 1; id <= old_keys.count && is_whole;) {
		struct profile_key keys[INTERN_BATCH];
		struct profile_value values[INTERN_BATCH];
		size_t count = 0;

		for (; id <= old_keys.count && count < INTERN_BATCH; id++) {
			keys[count] = *(const struct profile_key *)intern_key(&old_keys, id);
			values[count] = profile->values.items[id - 1];
			count += edit(context, &keys[count]);
		}
		intern_prefetch(&profile->keys, keys, count);
		for (size_t i = 0; i < count && is_whole; i++)
			is_whole = profile_count(profile, keys[i], values[i]);
	}
	return is_whole;
}

size_t profile_memory(const struct profile *profile)
{
	return intern_memory(&profile->strings) + intern_memory(&profile->frames) +
	       profile->locations.capacity * sizeof(struct profile_location) +
	       intern_memory(&profile->stacks) + intern_memory(&profile->tasks) +
	       intern_memory(&profile->keys) +
	       profile->values.capacity * sizeof(struct profile_value);
}

struct profile_value profile_total(const struct profile *profile)
{
	struct profile_value total = { 0 };

	for (size_t i = 0; i < profile->values.count; i++)
		profile_value_add(&total, profile->values.items[i]);
	return total;
}

uint64_t profile_weigh_verdicts(const struct profile *profile, uint64_t out[PROFILE_VERDICT_COUNT])
{
	memset(out, 0, PROFILE_VERDICT_COUNT * sizeof(*out));
	for (uint32_t id = 1; id <= profile->keys.count; id++)
		out[profile_key(profile, id)->verdict] +=
			profile->values.items[id - 1].of[profile->measure.shown];
	return out[PROFILE_EXACT] + out[PROFILE_FRAME_POINTER] + out[PROFILE_INCOMPLETE];
}

int64_t profile_start_ms(const struct profile *profile)
{
	int64_t start_ms = profile->spans.count ? INT64_MAX : 0;

	for (size_t i = 0; i < profile->spans.count; i++)
		if (profile->spans.items[i].start_ms < start_ms)
			start_ms = profile->spans.items[i].start_ms;
	return start_ms;
}

int64_t profile_duration_ms(const struct profile *profile)
{
	int64_t duration_ms = 0;

	for (size_t i = 0; i < profile->spans.count; i++)
		duration_ms += profile->spans.items[i].end_ms - profile->spans.items[i].start_ms;
	return duration_ms;
}

bool profile_has_waits(const struct profile *profile)
{
	for (uint32_t id = 1; id <= profile->keys.count; id++)
		if (profile_key(profile, id)->state != PROFILE_RUNNING)
			return true;
	return false;
}

bool profile_has_wait_marks(const struct profile *profile)
{
	return intern_find(&profile->strings, BLOCKED_MARK) ||
	       intern_find(&profile->strings, QUEUED_MARK);
}

void profile_weigh_allocated(struct profile *profile)
{
	for (size_t i = 0; i < profile->values.count; i++) {
		const uint64_t *old = profile->values.items[i].of;

		profile->values.items[i] =
			(struct profile_value){ { old[COLUMN_COUNT], old[COLUMN_ALLOCATED] } };
	}
	profile->measure = MEASURE_ALLOCATED;
}

bool profile_weighs_time(const struct profile *profile)
{
	return strcmp(profile->measure.columns[COLUMN_WEIGHT].unit, "nanoseconds") == 0;
}

const char *profile_count_unit(const struct profile *profile)
{
	const struct column_type *type = &profile->measure.columns[profile->measure.shown];

	if (profile->measure.shown == COLUMN_WEIGHT && profile_weighs_time(profile))
		return "microseconds";
	return strcmp(type->unit, "count") == 0 ? type->name : type->unit;
}

uint64_t profile_weight_per_count(const struct profile *profile)
{
	if (profile->measure.shown != COLUMN_WEIGHT)
		return 0;
	return profile_weighs_time(profile) ? NS_PER_US : 1;
}

bool profile_measures_agree(const struct profile *a, const struct profile *b)
{
	const struct column_type *a_weight = &a->measure.columns[COLUMN_WEIGHT];
	const struct column_type *b_weight = &b->measure.columns[COLUMN_WEIGHT];

	return strcmp(profile_count_unit(a), profile_count_unit(b)) == 0 &&
	       (!a_weight->unit[0] || !b_weight->unit[0] ||
		strcmp(a_weight->name, b_weight->name) == 0);
}

#include "output/pprof/sample_types.h"

#include <ctype.h>
#include <stdio.h>

#include "output/pprof/schema.h"

#define NO_TYPE SIZE_MAX

/* Returns 0 for a unit that is not one of time. */
static uint64_t nanoseconds_in(const struct profile *profile, uint32_t unit)
{
	static const char *const units[] = { "nanoseconds", "microseconds", "milliseconds",
					     "seconds" };
	uint64_t scale = 1;

	for (size_t i = 0; i < ARRAY_LEN(units); i++, scale *= 1000)
		if (strcmp(profile_string(profile, unit), units[i]) == 0)
			return scale;
	return 0;
}

static void copy_word(char *out, size_t size, const char *text)
{
	snprintf(out, size, "%s", text[0] ? text : "unknown");
	for (; *out; out++)
		if (!isascii(*out) || !isalnum((unsigned char)*out))
			*out = '_';
}

static struct column_type column_type_of(const struct profile *profile, struct sample_type from)
{
	struct column_type type;

	copy_word(type.name, sizeof(type.name), profile_string(profile, from.name));
	copy_word(type.unit, sizeof(type.unit), profile_string(profile, from.unit));
	return type;
}

static size_t find_type(const struct sample_types *types, const struct profile *profile,
			const char *name, const char *unit)
{
	for (size_t i = 0; i < types->all.count; i++)
		if (strcmp(profile_string(profile, types->all.items[i].name), name) == 0 &&
		    strcmp(profile_string(profile, types->all.items[i].unit), unit) == 0)
			return i;
	return NO_TYPE;
}

static void choose_count_and_weight(struct sample_types *types, uint32_t default_name,
				    struct profile *profile)
{
	const struct sample_type *all = types->all.items;
	size_t shown = types->all.count - 1, timed = NO_TYPE;
	size_t counted = find_type(types, profile, "samples", "count");

	for (size_t i = 0; i < types->all.count; i++) {
		if (default_name && all[i].name == default_name)
			shown = i;
		if (nanoseconds_in(profile, all[i].unit))
			timed = i;
	}
	if (shown == counted && timed != NO_TYPE)
		shown = timed;

	struct column_type *columns = profile->measure.columns;
	uint64_t scale = nanoseconds_in(profile, all[shown].unit);

	types->weight_index = shown;
	types->count_index = scale && counted != NO_TYPE ? counted : shown;
	types->weight_scale = scale ? scale : shown != counted;
	columns[COLUMN_COUNT] = column_type_of(profile, all[types->count_index]);
	columns[COLUMN_WEIGHT] = column_type_of(profile, all[shown]);
	if (scale)
		memcpy(columns[COLUMN_WEIGHT].unit, "nanoseconds", sizeof("nanoseconds"));
	if (shown == counted)
		columns[COLUMN_WEIGHT].unit[0] = '\0';
}

/* cairn's own profile of waits has their counts beside their time. */
static void choose_wait_types(struct sample_types *types, struct profile *profile)
{
	struct column_type weight = profile->measure.columns[COLUMN_WEIGHT];
	size_t waits = find_type(types, profile, PPROF_WAITS_TYPE, "count");

	types->cpu_samples_index = NO_TYPE;
	types->has_waits = waits != NO_TYPE && profile_weighs_time(profile);
	if (!types->has_waits)
		return;
	types->count_index = waits;
	types->cpu_samples_index = find_type(types, profile, PPROF_CPU_SAMPLES_TYPE, "count");
	profile->measure = measure_of_samples(weight.name, weight.unit, COLUMN_WEIGHT);
}

/* Go's profiles of a heap have these two types as well, but no count of samples. */
static void choose_heap_types(struct sample_types *types, struct profile *profile)
{
	struct profile_measure heap = measure_of_heap();
	size_t counted = find_type(types, profile, "samples", "count");
	size_t allocated = find_type(types, profile, heap.columns[COLUMN_ALLOCATED].name, "bytes");
	size_t live = find_type(types, profile, heap.columns[COLUMN_WEIGHT].name, "bytes");

	types->allocated_index = NO_TYPE;
	if (counted == NO_TYPE || allocated == NO_TYPE || types->weight_index != live)
		return;
	types->count_index = counted;
	types->allocated_index = allocated;
	profile->measure = heap;
}

void sample_types_choose(struct sample_types *types, uint32_t default_name, struct profile *profile)
{
	choose_count_and_weight(types, default_name, profile);
	choose_wait_types(types, profile);
	choose_heap_types(types, profile);
}

uint64_t sample_types_period_scale(const struct sample_types *types, const struct profile *profile,
				   uint32_t unit)
{
	if (profile_weighs_time(profile))
		return nanoseconds_in(profile, unit);
	return unit == types->all.items[types->weight_index].unit;
}

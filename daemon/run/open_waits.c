#include "daemon/run/open_waits.h"

#include "daemon/pipeline/sample_view.h"

void open_waits_note(struct open_waits *waits, uint32_t tid)
{
	if (!hash_map_get(&waits->counted_until_ns, tid).number)
		hash_map_put(&waits->counted_until_ns,
			     (struct hash_slot){ tid, .number = waits->start_ns });
}

static bool is_older(void *time_ns, void *before_ns)
{
	return (uintptr_t)time_ns < *(const uint64_t *)before_ns;
}

void open_waits_forget(struct open_waits *waits, uint64_t before_ns)
{
	hash_map_sweep(&waits->counted_until_ns, is_older, &before_ns);
}

/* A short wait stands for others too, and weighs more than its length. So the cut is a share. */
static void cut_front(struct sample_wait parts[WAIT_KIND_COUNT], uint64_t cut_ns)
{
	for (struct sample_wait *part = parts; part < parts + WAIT_KIND_COUNT; part++) {
		uint64_t kept_ns = part->length_ns > cut_ns ? part->length_ns - cut_ns : 0;

		cut_ns -= part->length_ns - kept_ns;
		part->weight_ns = kept_ns ? (uint64_t)((unsigned __int128)part->weight_ns *
						       kept_ns / part->length_ns) :
					    0;
	}
}

const void *open_waits_trim(struct open_waits *waits, const void *record, size_t size)
{
	const struct sample *sample = record;
	struct sample_view view;

	if (!sample_view_init(&view, record, size) || !view.sections[SECTION_WAITS].payload)
		return record;

	const struct sample_wait *parts = view.sections[SECTION_WAITS].payload;
	uint64_t began_ns =
		sample->time_ns - parts[WAIT_BLOCKED].length_ns - parts[WAIT_QUEUED].length_ns;
	uint64_t counted_ns = hash_map_get(&waits->counted_until_ns, sample->task.tid).number;

	if (!counted_ns)
		counted_ns = waits->start_ns;
	else if (sample->time_ns > counted_ns)
		hash_map_put(&waits->counted_until_ns,
			     (struct hash_slot){ sample->task.tid, .number = sample->time_ns });
	if (began_ns >= counted_ns)
		return record;

	if (!waits->trimmed)
		waits->trimmed = malloc(sizeof(*waits->trimmed));
	if (!waits->trimmed || size > sizeof(*waits->trimmed))
		return NULL;
	memcpy(waits->trimmed, record, size);
	cut_front((void *)((char *)waits->trimmed + ((const char *)parts - (const char *)record)),
		  counted_ns - began_ns);
	return waits->trimmed;
}

void open_waits_round_up_counts(struct profile *profile)
{
	for (size_t i = 0; i < profile->values.count; i++) {
		struct profile_value *value = &profile->values.items[i];

		if (value->of[COLUMN_WEIGHT] && !value->of[COLUMN_COUNT])
			value->of[COLUMN_COUNT] = 1;
	}
}

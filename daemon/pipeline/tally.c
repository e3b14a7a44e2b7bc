#include "daemon/pipeline/tally.h"

#include "base/array.h"

/* Stacks of further binaries are still marked, but the summary does not list them. */
enum {
	MAX_BLAMED_BINARIES = 256
};

void tally_deinit(struct tally *tally)
{
	vector_deinit(&tally->incomplete);
	vector_deinit(&tally->binaries);
}

uint32_t tally_incomplete(struct tally *tally, struct locations *locations, enum cause cause,
			  uint32_t binary)
{
	if (!cause_blames_binary(cause))
		binary = 0;
	for (size_t i = 0; i < tally->incomplete.count; i++) {
		struct incomplete_count *count = &tally->incomplete.items[i];

		if (count->cause == cause && count->binary == binary) {
			count->samples++;
			return count->mark;
		}
	}

	char reason[CAUSE_TEXT_SIZE], text[CAUSE_TEXT_SIZE + 16];
	cause_describe(cause, profile_string(locations->profile, binary), reason);
	snprintf(text, sizeof(text), "[incomplete: %s]", reason);
	struct incomplete_count count = { cause, binary, locations_mark(locations, text), 1 };
	if (count.mark && (!binary || tally->incomplete.count < MAX_BLAMED_BINARIES))
		(void)vector_push(&tally->incomplete, count);
	return count.mark;
}

struct binary_key {
	uint32_t binary;
	uint32_t gap;
};

/* Returns, for each location, its entry in tally->binaries; or NULL. */
static uint32_t *list_binaries(struct tally *tally, const struct locations *locations)
{
	const struct profile *profile = locations->profile;
	SCOPED(heap) uint32_t *entries = calloc(profile->locations.count + 1, sizeof(*entries));
	struct intern_table keys = { .key_size = sizeof(struct binary_key) };
	bool ok = entries;

	for (uint32_t id = 1; ok && id <= profile->locations.count; id++) {
		struct binary_key key = { profile_location(profile, id)->binary,
					  locations_gap(locations, id) };
		uint32_t number = intern_add(&keys, &key);

		ok = number &&
		     (number <= tally->binaries.count ||
		      vector_push(&tally->binaries,
				  (struct binary_count){ .binary = key.binary, .gap = key.gap }));
		entries[id] = number - 1;
	}
	intern_deinit(&keys);
	return ok ? MOVE(entries) : NULL;
}

static void count_binaries(struct tally *tally, const struct locations *locations)
{
	const struct profile *profile = locations->profile;
	SCOPED(heap) uint32_t *entries = list_binaries(tally, locations);
	SCOPED(heap) uint32_t *last_keys = calloc(tally->binaries.count + 1, sizeof(*last_keys));

	for (uint32_t key = 1; entries && last_keys && key <= profile->keys.count; key++) {
		uint64_t samples = profile->values.items[key - 1].of[COLUMN_COUNT];

		for (uint32_t stack = profile_key(profile, key)->stack; stack;
		     stack = profile_stack(profile, stack)->caller) {
			uint32_t entry = entries[profile_stack(profile, stack)->location];

			tally->binaries.items[entry].frames += samples;
			if (last_keys[entry] != key)
				tally->binaries.items[entry].samples += samples;
			last_keys[entry] = key;
		}
	}
}

static int compare_incomplete(const void *left, const void *right)
{
	const struct incomplete_count *a = left, *b = right;

	return compare_u64(b->samples, a->samples);
}

static int compare_binaries(const void *left, const void *right)
{
	const struct binary_count *a = left, *b = right;

	return compare_u64(b->frames, a->frames);
}

void tally_finish(struct tally *tally, const struct locations *locations)
{
	count_binaries(tally, locations);
	vector_sort(&tally->incomplete, compare_incomplete);
	vector_sort(&tally->binaries, compare_binaries);
}

#include "daemon/pipeline/sample_times.h"

#include "base/clock.h"

enum {
	/* The step doubles each time that keeping times has cost this many more rows. */
	ROWS_PER_DOUBLING = 500000,
	MAX_DOUBLINGS = 20,
};

static struct time_grid grid_of(const struct sample_times *times, const struct profile *profile)
{
	return (struct time_grid){ profile->origin_ms,
				   (uint64_t)profile->tick_ms << times->doublings };
}

static uint32_t first_tick_of_step(const struct sample_times *times, const struct profile *profile,
				   int64_t time_ms)
{
	return profile_tick_of(profile, time_ms) >> times->doublings << times->doublings;
}

uint32_t sample_times_tick(struct sample_times *times, const struct profile *profile,
			   int64_t time_ms)
{
	/* With no times at all, a profile has about a row for each stack at most. */
	size_t allowed = profile->stacks.count + (size_t)(times->doublings + 1) * ROWS_PER_DOUBLING;

	if (profile->keys.count + times->long_waits.count > allowed && profile->tick_ms &&
	    times->doublings < MAX_DOUBLINGS)
		times->doublings++;
	return first_tick_of_step(times, profile, time_ms);
}

void sample_times_add_wait(struct sample_times *times, const struct profile *profile,
			   struct profile_key key, struct stretch stretch)
{
	if (first_tick_of_step(times, profile, stretch.start_us / US_PER_MS) != key.tick &&
	    stretch.start_us < stretch.end_us)
		(void)vector_push(&times->long_waits, (struct long_wait){ key, stretch });
}

/* Thousands of threads that sleep through a long run would each get a row for every step. */
static void lengthen_step_for_waits(struct sample_times *times, const struct profile *profile)
{
	uint64_t waited_ms = 0;

	for (size_t i = 0; i < times->long_waits.count; i++) {
		const struct stretch *stretch = &times->long_waits.items[i].stretch;

		waited_ms += (stretch->end_us - stretch->start_us) / US_PER_MS;
	}
	while (times->doublings < MAX_DOUBLINGS &&
	       waited_ms / grid_of(times, profile).step_ms > 2 * (uint64_t)ROWS_PER_DOUBLING)
		times->doublings++;
}

static void spread(const struct sample_times *times, struct profile *profile, struct long_wait wait)
{
	uint32_t whole = intern_find(&profile->keys, &wait.key);

	while (whole && wait.stretch.start_us < wait.stretch.end_us) {
		struct profile_value part = { 0 };

		wait.key.tick =
			first_tick_of_step(times, profile, wait.stretch.start_us / US_PER_MS);
		part.of[COLUMN_WEIGHT] = stretch_take_step(&wait.stretch, grid_of(times, profile));
		if (profile_count(profile, wait.key, part))
			profile->values.items[whole - 1].of[COLUMN_WEIGHT] -=
				part.of[COLUMN_WEIGHT];
	}
}

void sample_times_finish(struct sample_times *times, struct profile *profile)
{
	if (!profile->tick_ms)
		return;
	lengthen_step_for_waits(times, profile);
	for (size_t i = 0; i < times->long_waits.count; i++)
		spread(times, profile, times->long_waits.items[i]);
	vector_deinit(&times->long_waits);

	/* Rekeying could run out of memory and lose samples. Rows that share a key do no harm. */
	for (uint32_t id = 1; times->doublings && id <= profile->keys.count; id++)
		((struct profile_key *)profile_key(profile, id))->tick >>= times->doublings;
	profile->tick_ms <<= times->doublings;
}

#include "daemon/pipeline/sample_times.h"

#include "base/clock.h"
#include "tests/unit/support/unit.h"

enum {
	ORIGIN_MS = 1000000,
	TICK_MS = 100,
};

static struct profile_key begin(struct profile *profile)
{
	profile_init(profile);
	profile->origin_ms = ORIGIN_MS;
	profile->tick_ms = TICK_MS;
	return (struct profile_key){ .task = profile_add_task(profile, (struct profile_task){ 0 }),
				     .state = PROFILE_BLOCKED };
}

/* The times count from the origin. */
static void add_wait(struct sample_times *times, struct profile *profile, struct profile_key key,
		     int64_t start_ms, int64_t end_ms)
{
	uint64_t length_ns = (end_ms - start_ms) * NS_PER_MS;

	key.tick = sample_times_tick(times, profile, ORIGIN_MS + end_ms);
	assert_true(
		profile_count(profile, key, (struct profile_value){ { 1, length_ns, length_ns } }));
	sample_times_add_wait(times, profile, key,
			      (struct stretch){ (ORIGIN_MS + start_ms) * US_PER_MS,
						(ORIGIN_MS + end_ms) * US_PER_MS, length_ns });
}

static uint64_t milliseconds_in(const struct profile *profile, uint32_t tick)
{
	uint64_t sum_ns = 0;

	for (uint32_t id = 1; id <= profile->keys.count; id++)
		if (profile_key(profile, id)->tick == tick)
			sum_ns += profile->values.items[id - 1].of[COLUMN_WEIGHT];
	return sum_ns / NS_PER_MS;
}

static void waits_lie_on_the_ticks_that_they_cover(void **state)
{
	static const uint64_t expected_ms[] = { 70, 100, 100, 40 + 10 + 20, 100, 0 };
	struct sample_times times = { 0 };
	struct profile profile;
	struct profile_key key = begin(&profile);

	add_wait(&times, &profile, key, 30, 340);
	add_wait(&times, &profile, key, 350, 360);
	add_wait(&times, &profile, key, 380, 500);
	sample_times_finish(&times, &profile);

	for (uint32_t tick = 0; tick < ARRAY_LEN(expected_ms); tick++)
		assert_int_equal(milliseconds_in(&profile, tick), expected_ms[tick]);
	assert_int_equal(profile_total(&profile).of[COLUMN_COUNT], 3);
	assert_int_equal(profile_total(&profile).of[COLUMN_LONGEST_WAIT], 310 * NS_PER_MS);
	profile_deinit(&profile);
}

static void many_long_sleeps_get_longer_ticks_and_keep_their_time(void **state)
{
	const uint64_t threads = 200, run_ms = 3600 * 1000;
	struct sample_times times = { 0 };
	struct profile profile;
	struct profile_key key = begin(&profile);

	for (uint64_t thread = 0; thread < threads; thread++)
		add_wait(&times, &profile, key, 0, (int64_t)run_ms);
	sample_times_finish(&times, &profile);

	assert_int_equal(profile.tick_ms, 8 * TICK_MS);
	assert_int_equal(milliseconds_in(&profile, 1000), threads * profile.tick_ms);
	assert_int_equal(profile_total(&profile).of[COLUMN_WEIGHT], threads * run_ms * NS_PER_MS);
	profile_deinit(&profile);
}

static void a_long_run_adds_rows_ever_more_slowly(void **state)
{
	const uint32_t ticks = 1100000;
	struct sample_times times = { 0 };
	struct profile profile;
	struct profile_key key = begin(&profile);

	for (int64_t tick = 0; tick < ticks; tick++) {
		key.tick = sample_times_tick(&times, &profile, ORIGIN_MS + tick * TICK_MS);
		assert_true(
			profile_count(&profile, key, (struct profile_value){ { 1, NS_PER_MS } }));
	}
	sample_times_finish(&times, &profile);

	assert_in_range(profile.keys.count, 800000, 800002);
	assert_int_equal(profile.tick_ms, 2 * TICK_MS);
	assert_int_equal(milliseconds_in(&profile, 0), 2);
	assert_int_equal(milliseconds_in(&profile, ticks / 2 - 1), 2);
	profile_deinit(&profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(waits_lie_on_the_ticks_that_they_cover),
		cmocka_unit_test(many_long_sleeps_get_longer_ticks_and_keep_their_time),
		cmocka_unit_test(a_long_run_adds_rows_ever_more_slowly),
	};

	return RUN_TESTS(tests);
}

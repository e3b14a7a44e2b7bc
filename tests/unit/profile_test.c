#include "output/profile.h"

#include "tests/unit/support/random.h"
#include "tests/unit/support/unit.h"

/* With few locations, stacks often share their callers, come again, and branch off anywhere. */
static void a_stack_has_the_number_that_a_plain_search_gives(void **state)
{
	const uint32_t samples = 5000, max_depth = 12, locations = 3;
	struct intern_table plain = { .key_size = sizeof(struct profile_stack) };
	uint64_t random = 1;
	struct profile profile;

	profile_init(&profile);
	for (uint32_t sample = 0; sample < samples; sample++) {
		uint32_t caller = 0;

		for (uint64_t left = random_below(&random, max_depth); left > 0; left--) {
			struct profile_stack stack = { caller,
						       1 + random_below(&random, locations) };

			caller = profile_add_stack(&profile, stack.caller, stack.location);
			assert_int_equal(caller, intern_add(&plain, &stack));
		}
	}
	assert_true(plain.count > samples / 2);
	assert_int_equal(profile.stacks.count, plain.count);
	intern_deinit(&plain);
	profile_deinit(&profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stack_has_the_number_that_a_plain_search_gives),
	};

	return RUN_TESTS(tests);
}

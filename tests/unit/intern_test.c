#include <stdio.h>

#include "base/intern.h"
#include "tests/unit/support/unit.h"

static void strings_keep_their_numbers_as_the_table_grows(void **state)
{
	struct intern_table table = { 0 };

	assert_int_equal(intern_find(&table, "1"), 0);
	for (int pass = 0; pass < 2; pass++) {
		for (uint32_t id = 1; id <= 5000; id++) {
			char text[16];

			snprintf(text, sizeof(text), "%u", id);
			assert_int_equal(intern_add(&table, text), id);
			assert_int_equal(intern_find(&table, text), id);
			assert_string_equal(intern_string(&table, id), text);
		}
	}
	assert_int_equal(intern_find(&table, ""), 0);
	assert_int_equal(intern_add(&table, ""), 5001);
	assert_string_equal(intern_string(&table, 0), "");
	intern_deinit(&table);
}

static void fixed_keys_may_hold_zero_bytes(void **state)
{
	struct intern_table table = { .key_size = sizeof(uint64_t) };

	for (int pass = 0; pass < 2; pass++) {
		for (uint64_t id = 1; id <= 5000; id++) {
			uint64_t key = (id - 1) << 40;

			assert_int_equal(intern_add(&table, &key), id);
			assert_memory_equal(intern_key(&table, id), &key, sizeof(key));
		}
	}
	intern_deinit(&table);
	assert_int_equal(table.key_size, sizeof(uint64_t));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(strings_keep_their_numbers_as_the_table_grows),
		cmocka_unit_test(fixed_keys_may_hold_zero_bytes),
	};
	return RUN_TESTS(tests);
}

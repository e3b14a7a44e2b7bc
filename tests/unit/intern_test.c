#include <stdio.h>

#include "base/intern.h"
#include "tests/unit/support/random.h"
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

/* Long paths have no slots, and must still be found after the table has grown. */
static void a_tree_numbers_its_keys_as_a_plain_table_does(void **state)
{
	struct intern_table plain = { .key_size = 2 * sizeof(uint32_t) };
	struct intern_table tree = { .key_size = plain.key_size, .is_tree = true };
	uint64_t random = 1;

	for (int path = 0; path < 3000; path++) {
		uint32_t key[2] = { random_below(&random, plain.count + 1) };

		for (size_t left = random_below(&random, path % 100 ? 8 : 2000); left > 0; left--) {
			key[1] = random_below(&random, 2);
			assert_int_equal(intern_find(&tree, key), intern_find(&plain, key));

			uint32_t id = intern_add(&plain, key);
			assert_int_equal(intern_add(&tree, key), id);
			key[0] = id;
		}
	}
	assert_true(tree.slot_count < plain.slot_count);
	intern_deinit(&plain);
	intern_deinit(&tree);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(strings_keep_their_numbers_as_the_table_grows),
		cmocka_unit_test(a_tree_numbers_its_keys_as_a_plain_table_does),
		cmocka_unit_test(fixed_keys_may_hold_zero_bytes),
	};
	return RUN_TESTS(tests);
}

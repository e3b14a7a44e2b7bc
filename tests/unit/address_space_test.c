#include "daemon/pipeline/address_space.h"

#include "tests/unit/support/random.h"
#include "tests/unit/support/unit.h"

enum {
	PAGES = 512,
	PAGE = 4096
};

static void assert_pages(const struct address_space *space, const uint64_t mapped_ns[PAGES])
{
	for (uint64_t page = 0; page < PAGES; page++) {
		const struct mapping *mapping = address_space_find(space, page * PAGE + 1);

		assert_int_equal(mapping ? mapping->file->mapped_ns : 0, mapped_ns[page]);
	}
}

static void each_page_has_its_last_mapping(void **state)
{
	struct address_space space = { 0 }, child = { 0 };
	uint64_t mapped_ns[PAGES] = { 0 }, random = 1;

	for (uint64_t time_ns = 1; time_ns < 1000; time_ns++) {
		uint64_t first = random_below(&random, PAGES - 8);
		uint64_t end = first + 1 + random_below(&random, 8);
		struct mapping_report report = { .start = first * PAGE,
						 .end = end * PAGE,
						 .path = "/f" };

		if (time_ns % 5)
			address_space_map(&space, &report, time_ns);
		else
			address_space_expect(&space, &report);
		for (uint64_t page = first; page < end; page++)
			mapped_ns[page] = time_ns % 5 ? time_ns : 0;
		assert_pages(&space, mapped_ns);
	}
	assert_true(address_space_copy(&child, &space));
	address_space_deinit(&space);
	assert_pages(&child, mapped_ns);
	address_space_deinit(&child);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(each_page_has_its_last_mapping) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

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

static void map_page(struct address_space *space, uint64_t page, const char *path)
{
	struct mapping_report report = { .start = page * PAGE,
					 .end = (page + 1) * PAGE,
					 .path = path };

	address_space_map(space, &report, 1);
}

static void a_full_space_drops_what_is_worth_least(void **state)
{
	enum {
		LIMIT = 2000,
		LAST = 5 * LIMIT,
		LIBRARY = 700,
		USED = 900,
		UNUSED = 1100
	};
	struct address_space space = { .limit = LIMIT }, child = { 0 };

	for (uint64_t page = 0; page <= LAST; page++) {
		map_page(&space, page, page == LIBRARY ? "/library" : "/repeated");
		if (page == USED)
			address_space_find(&space, USED * PAGE)->epoch = 1;
		assert_in_range(space.count, 1, LIMIT);
		assert_int_equal(space.count + space.dropped, page + 1);
	}
	for (size_t i = 0; i < 4; i++)
		assert_non_null(address_space_find(
			&space, (uint64_t[]){ 0, LIBRARY, USED, LAST }[i] * PAGE));
	assert_null(address_space_find(&space, UNUSED * PAGE));

	assert_true(address_space_copy(&child, &space));
	assert_int_equal(child.dropped, space.dropped);
	address_space_deinit(&child);
	address_space_deinit(&space);
}

static void thinning_halves_even_a_space_that_is_all_in_use(void **state)
{
	struct address_space space = { 0 };

	for (uint64_t page = 0; page < FEW_MAPPINGS; page++) {
		map_page(&space, page, "//anon");
		address_space_find(&space, page * PAGE)->epoch = 1;
	}
	address_space_thin(&space);
	assert_int_equal(space.count, FEW_MAPPINGS / 2);
	address_space_deinit(&space);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_page_has_its_last_mapping),
		cmocka_unit_test(a_full_space_drops_what_is_worth_least),
		cmocka_unit_test(thinning_halves_even_a_space_that_is_all_in_use),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

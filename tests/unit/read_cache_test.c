#include <unistd.h>

#include "base/scoped.h"
#include "binary/read_cache.h"
#include "tests/unit/support/files.h"
#include "tests/unit/support/random.h"
#include "tests/unit/support/unit.h"

enum {
	FILE_BYTES = 5 << 20,
	MAX_READ = 600,
};

static void reads_stay_true_as_the_cache_grows(void **state)
{
	SCOPED(heap) uint8_t *bytes = malloc(FILE_BYTES);
	struct read_cache growing = { .may_grow = true }, fixed = { 0 };
	uint64_t random = 1;

	for (size_t i = 0; i < FILE_BYTES; i++)
		bytes[i] = i % 251;

	SCOPED(fd) int fd = file_holding(bytes, FILE_BYTES);
	for (int i = 0; i < 20000; i++) {
		size_t offset = random_below(&random, FILE_BYTES - MAX_READ);
		size_t size = 1 + random_below(&random, MAX_READ);
		uint8_t out[MAX_READ];

		assert_int_equal(read_cache_read(i % 10 ? &growing : &fixed, fd, offset, out, size),
				 size);
		assert_memory_equal(out, bytes + offset, size);
	}
	assert_in_range(read_cache_memory(&growing), 1 << 20, 2 << 20);
	assert_in_range(read_cache_memory(&fixed), 1, 128 << 10);
	read_cache_clear(&growing);
	read_cache_clear(&fixed);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(reads_stay_true_as_the_cache_grows) };

	return RUN_TESTS(tests);
}

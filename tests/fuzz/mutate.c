/*
 * Stands in for libFuzzer: gives a target its seeds, then the same mutations of them on every run.
 */
#include <errno.h>

#include "base/array.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/support/files.h"
#include "tests/unit/support/random.h"

enum {
	MUTATIONS = 2000,
	MAX_CHANGES = 8,
	SECONDS_BEFORE_HANG = 20,
};

static void change(struct blob *input, uint64_t *state)
{
	static const uint64_t edges[] = { 0,	     1,		 0x7f,	    0x80,
					  INT32_MAX, UINT32_MAX, INT64_MAX, UINT64_MAX };
	size_t at = random_below(state, input->size);
	size_t length = 1U << random_below(state, 4);
	uint64_t kind = random_below(state, 16);

	length = length < input->size - at ? length : input->size - at;
	if (kind == 0)
		input->size = at + 1;
	else if (kind < 4)
		memmove(input->data + at, input->data + random_below(state, input->size - length),
			length);
	else if (kind < 8)
		memcpy(input->data + at, &edges[random_below(state, ARRAY_LEN(edges))], length);
	else if (kind < 12)
		input->data[at] ^= 1U << random_below(state, 8);
	else
		input->data[at] = random_below(state, 256);
}

static void run_mutation(const struct blob *seed, uint64_t state, size_t changes)
{
	SCOPED(blob) struct blob input = { malloc(seed->size), seed->size };

	memcpy(input.data, seed->data, seed->size);
	for (size_t i = 0; i < changes; i++)
		change(&input, &state);

	/* With no room to spare, so that ASan sees a read past the end. */
	SCOPED(heap) uint8_t *exact = malloc(input.size);
	alarm(SECONDS_BEFORE_HANG);
	LLVMFuzzerTestOneInput(memcpy(exact, input.data, input.size), input.size);
}

int main(int argc, char **argv)
{
	size_t count = 0;

	assert(argc > 1);
	for (int i = 1; i < argc; i++) {
		SCOPED(blob) struct blob seed = file_contents(argv[i]);

		run_mutation(&seed, 0, 0);
		for (int done = 0; done < MUTATIONS / (argc - 1); done++, count++)
			run_mutation(&seed, hash_u64(count), 1 + count % MAX_CHANGES);
	}
	printf("%s: %zu mutations passed\n", program_invocation_short_name, count);
	return 0;
}

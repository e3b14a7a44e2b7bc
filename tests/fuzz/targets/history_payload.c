#include "output/folded.h"
#include "output/history/payload.h"
#include "output/merge.h"
#include "tests/fuzz/fuzz.h"

/* What was read can be merged and shown. */
static void use(const struct profile *read, struct profile *merged)
{
	struct merger merger;

	merger_init(&merger, merged, SELECT_ALL);
	assert(merger_add(&merger, read, NULL, 0));
	merger_deinit(&merger);

	FILE *nowhere = fopen("/dev/null", "w");
	assert(folded_write(
		       &(struct report){ .profile = merged,
					 .view = &(struct view){ .threads = true, .lines = true } },
		       nowhere) == 0);
	fclose(nowhere);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct profile read, merged;

	profile_init(&read);
	profile_init(&merged);
	if (payload_read(data, size, PAYLOAD_NEWEST, &read) == 0)
		use(&read, &merged);
	profile_deinit(&read);
	profile_deinit(&merged);
	return 0;
}

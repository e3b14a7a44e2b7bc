#include "base/scoped.h"
#include "output/folded.h"
#include "output/pprof/read.h"
#include "output/pprof/write.h"
#include "output/table/text.h"
#include "tests/fuzz/fuzz.h"

static const struct view view = { .threads = true, .lines = true };

static char *folded_text(const struct profile *profile)
{
	char *text;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	assert(folded_write(&(struct report){ .profile = profile, .view = &view }, stream) == 0);
	fclose(stream);
	return text;
}

/* What was read can be written, and then reads the same. */
static void check_round_trip(const struct profile *read, struct profile *again)
{
	SCOPED(byte_buffer) struct byte_buffer message = { 0 };

	assert(pprof_encode(&(struct report){ .profile = read, .view = &view }, 0, read->keys.count,
			    &message) == 0);
	assert(pprof_read(message.bytes.items, message.bytes.count, again, NULL) == 0);

	SCOPED(heap) char *before = folded_text(read);
	SCOPED(heap) char *after = folded_text(again);
	assert(strcmp(before, after) == 0);
	assert(read->is_whole_run == again->is_whole_run);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct profile read, again;

	profile_init(&read);
	profile_init(&again);
	if (pprof_read(data, size, &read, NULL) == 0) {
		SCOPED(stream) FILE *nowhere = fopen("/dev/null", "w");
		struct view shown = { .weight_per_count = profile_weight_per_count(&read) };
		struct report report = { &read, .view = &shown };

		check_round_trip(&read, &again);
		assert(pprof_write(&report, nowhere) == 0);
		assert(table_write(&report, nowhere) == 0);
	}
	profile_deinit(&read);
	profile_deinit(&again);
	return 0;
}

#include "base/clock.h"
#include "base/scoped.h"
#include "output/folded.h"
#include "output/history/rollup/reader.h"
#include "tests/fuzz/fuzz.h"

/* The input is a rollup's parts with nothing compressed, so that a mutation reaches the rows. */
static void pack_parts(struct cursor input, struct rollup_reader *reader)
{
	while (cursor_remaining(&input)) {
		SCOPED(byte_buffer) struct byte_buffer tasks = { 0 };
		enum rollup_part kind = cursor_u8(&input) % (ROLLUP_PART_COUNT + 1);
		struct cursor listed = cursor_take(&input, cursor_u8(&input));
		struct cursor plain = cursor_take(&input, cursor_uleb(&input));

		put_bytes(&tasks, listed.data, listed.size);
		put_bytes(&reader->codec.plain, plain.data, plain.size);
		rollup_part_put(&reader->codec, kind, &tasks, 1, &reader->parts);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct store_rollup rollup = { HOUR_MS, 2 * HOUR_MS, .step_ms = HOUR_MS };
	struct selection selection = { 0,
				       3 * HOUR_MS,
				       .stacks = true,
				       .waits = true,
				       .spreads_waits = true,
				       .wait_grid = { 0, HOUR_MS } };
	SCOPED(rollup_reader) struct rollup_reader reader;
	SCOPED(stream) FILE *nowhere = fopen("/dev/null", "w");
	struct profile merged;
	struct merger merger;

	rollup_reader_init(&reader);
	pack_parts(cursor_over(data, size), &reader);
	profile_init(&merged);
	merger_init(&merger, &merged, selection);
	if (rollup_reader_merge(&reader, &rollup, (struct hole){ HOUR_MS, 2 * HOUR_MS }, &merger) ==
	    0)
		assert(folded_write(&(struct report){ &merged, .view = &(struct view){ 0 } },
				    nowhere) == 0);
	merger_deinit(&merger);
	profile_deinit(&merged);
	return 0;
}

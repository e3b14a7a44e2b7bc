#include "output/folded.h"
#include "output/history/payload.h"
#include "output/merge.h"
#include "output/table/json.h"
#include "output/table/text.h"
#include "tests/fuzz/fuzz.h"

/* What was read can be spread as a query does it, merged and shown. */
static void use(struct profile *read, struct profile *merged)
{
	const int64_t since_ms = read->origin_ms, minute_ms = 60000;
	struct merger merger;

	assert(profile_spread_waits(read, since_ms, since_ms + minute_ms,
				    (struct time_grid){ since_ms, minute_ms / 4 }));
	merger_init(&merger, merged, SELECT_ALL);
	assert(merger_add(&merger, read, NULL, 0));
	merger_deinit(&merger);

	FILE *nowhere = fopen("/dev/null", "w");
	struct view view = { .threads = true, .lines = true };
	struct report report = { merged, .view = &view };

	assert(folded_write(&report, nowhere) == 0);
	assert(table_write(&report, nowhere) == 0);
	view.table = (struct table_options){ BY_FILE, .tree = true };
	assert(table_write_json(&report, nowhere) == 0);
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

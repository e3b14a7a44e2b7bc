#include "base/scoped.h"
#include "output/perf_script/read.h"
#include "output/perf_script/samples.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* With no room to spare, so that ASan sees a read past the end. */
	SCOPED(heap) char *text = strndup(size ? (const char *)data : "", size);
	struct profile profile;

	perf_samples_recognize(text);
	profile_init(&profile);
	if (perf_script_read(text, &profile, NULL) == 0) {
		assert(profile_total(&profile).of[COLUMN_COUNT] < PROFILE_MAX_TOTAL);
		for (uint32_t id = 1; id <= profile.keys.count; id++) {
			const struct profile_key *key = profile_key(&profile, id);

			assert(key->stack && key->task);
			assert(!profile.tick_ms || profile_time_of(&profile, key->tick) <
							   profile.spans.items[0].end_ms);
		}
	}
	profile_deinit(&profile);
	return 0;
}

#include "daemon/run/open_waits.h"

#include <stdlib.h>

#include "daemon/pipeline/sample_view.h"
#include "tests/unit/support/unit.h"

enum {
	START_NS = 1000,
	TID = 7,
};

struct step {
	bool is_seen_asleep;
	uint64_t time_ns;
	struct sample_wait given[WAIT_KIND_COUNT]; /* The length and the weight of each. */
	uint64_t weights_ns[WAIT_KIND_COUNT];
};

static const struct wait_case {
	const char *name;
	struct step steps[3];
} cases[] = {
	{ "a wait that nobody saw is whole",
	  { { false, 1500, { { 300, 300 }, { 20, 20 } }, { 300, 20 } } } },
	{ "time before the start is an earlier worker's",
	  { { true, 2000, { { 1900, 1900 } }, { 1000 } } } },
	{ "each look brings the time since the last",
	  { { true, 2000, { { 600, 600 } }, { 600 } },
	    { true, 3000, { { 1600, 1600 } }, { 1000 } },
	    { false, 3250, { { 1800, 1800 }, { 50, 50 } }, { 200, 50 } } } },
	{ "a look while it is queued covers all of its blocked time",
	  { { true, 2000, { { 600, 600 } }, { 600 } },
	    { false, 2030, { { 500, 500 }, { 130, 130 } }, { 0, 30 } } } },
	{ "a waking that overtakes the look leaves it nothing",
	  { { true, 2100, { { 700, 700 } }, { 700 } }, { false, 2000, { { 600, 600 } }, { 0 } } } },
	{ "the next wait is whole again",
	  { { true, 2000, { { 600, 600 } }, { 600 } },
	    { false, 2500, { { 400, 400 } }, { 400 } } } },
	{ "a wait that stands for others loses its share",
	  { { true, 2000, { { 30, 30 } }, { 30 } }, { false, 2010, { { 40, 400 } }, { 100 } } } },
};

static void check_steps(void **state)
{
	const struct wait_case *want = *state;
	struct open_waits waits = { .start_ns = START_NS };
	struct sample_record *record = calloc(1, sizeof(*record));
	struct sample_view view;

	assert_non_null(record);
	for (size_t i = 0; i < ARRAY_LEN(want->steps) && want->steps[i].time_ns; i++) {
		const struct step *step = &want->steps[i];

		record->sample = (struct sample){ .time_ns = step->time_ns,
						  .task.tid = TID,
						  .flags = SAMPLE_IS_WAIT };
		record_add_section(record, SECTION_WAITS, step->given, sizeof(step->given), 0);
		if (step->is_seen_asleep)
			open_waits_note(&waits, TID);

		size_t size = record_size(record);
		assert_true(sample_view_init(&view, open_waits_trim(&waits, record, size), size));

		const struct sample_wait *got = view.sections[SECTION_WAITS].payload;
		for (size_t kind = 0; kind < WAIT_KIND_COUNT; kind++) {
			assert_int_equal(got[kind].weight_ns, step->weights_ns[kind]);
			assert_int_equal(got[kind].length_ns, step->given[kind].length_ns);
		}
	}
	open_waits_forget(&waits, UINT64_MAX);
	assert_int_equal(waits.counted_until_ns.count, 0);
	hash_map_deinit(&waits.counted_until_ns);
	free(waits.trimmed);
	free(record);
}

int main(void)
{
	return RUN_TABLE(cases, check_steps);
}

/* Layouts: perf_event_open(2). Each record ends in its time. */
#include <linux/perf_event.h>

#include "daemon/host/side_band_record.h"
#include "tests/unit/support/unit.h"

#define PAIR(low, high) ((uint64_t)(high) << 32 | (low))
#define WORDS(...) { __VA_ARGS__ }, ARRAY_LEN(((uint64_t[]){ __VA_ARGS__ }))
#define IDS PAIR(7, 8)
#define PATH_A 0x612f /* "/a" */
#define NO_END UINT64_MAX

enum {
	TIME = 99,
	MAX_WORDS = 9,
};

static const struct record_case {
	const char *name;
	uint32_t type;
	uint16_t misc;
	uint64_t body[MAX_WORDS];
	size_t word_count;
	bool is_refused;
	bool asked_for_inodes;
	bool is_padded; /* Its time is in the body, and the last word is junk. */
	struct side_band_record record;
} records[] = {
	{ "mapping", PERF_RECORD_MMAP2, 0,
	  WORDS(IDS, 0x1000, 0x2000, 0x500, PAIR(8, 1), 12, 3, 0, PATH_A),
	  .record = { SIDE_BAND_MAPPING, .pid = 7, .tid = 8,
		      .mapping = { 0x1000,
				   0x3000,
				   0x500,
				   true,
				   { .device = 0x801, .inode = 12, .generation = 3 },
				   "/a" } } },
	{ "mapping with a build ID", PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_BUILD_ID,
	  WORDS(IDS, 0x1000, 0x2000, 0, PAIR(2, 0xbbaa), 0, 0, 0, PATH_A),
	  .record = { SIDE_BAND_MAPPING, .pid = 7, .tid = 8,
		      .mapping = { 0x1000,
				   0x3000,
				   0,
				   true,
				   { .build_id = { 2, { 0xaa, 0xbb } } },
				   "/a" } } },
	{ "an inode under another listener's header", PERF_RECORD_MMAP2,
	  PERF_RECORD_MISC_MMAP_BUILD_ID,
	  WORDS(IDS, 0x1000, 0x2000, 0, PAIR(8, 1), 12, 3, 0, PATH_A), .asked_for_inodes = true,
	  .record = { SIDE_BAND_MAPPING, .pid = 7, .tid = 8,
		      .mapping = { 0x1000,
				   0x3000,
				   0,
				   true,
				   { .device = 0x801, .inode = 12, .generation = 3 },
				   "/a" } } },
	{ "fork", PERF_RECORD_FORK, 0, WORDS(PAIR(7, 1), PAIR(8, 2), TIME),
	  .record = { SIDE_BAND_FORK, .pid = 7, .tid = 8, .parent_pid = 1, .parent_tid = 2 } },
	{ "exit", PERF_RECORD_EXIT, 0, WORDS(PAIR(7, 0), PAIR(8, 0), TIME),
	  .record = { SIDE_BAND_EXIT, .pid = 7, .tid = 8 } },
	{ "exec", PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, WORDS(IDS, PATH_A),
	  .record = { SIDE_BAND_EXEC, .pid = 7, .tid = 8 } },
	{ "kernel code", PERF_RECORD_KSYMBOL, 0, WORDS(0x1000, PAIR(32, 1), PATH_A),
	  .record = { SIDE_BAND_KERNEL_CODE, .mapping = { 0x1000, 0x1020, .path = "/a" } } },
	{ "kernel code, sized for another listener too", PERF_RECORD_KSYMBOL, 0,
	  WORDS(0x1000, PAIR(32, 1), PATH_A, TIME), .is_padded = true,
	  .record = { SIDE_BAND_KERNEL_CODE, .mapping = { 0x1000, 0x1020, .path = "/a" } } },
	{ "lost", PERF_RECORD_LOST, 0, WORDS(5, 40), .record = { SIDE_BAND_LOST, .lost = 40 } },
	{ "throttle", PERF_RECORD_THROTTLE, 0, WORDS(TIME, 5, 5),
	  .record = { .kind = SIDE_BAND_THROTTLE } },

	{ "a new name is no exec", PERF_RECORD_COMM, 0, WORDS(IDS, PATH_A), .is_refused = true },
	{ "kernel code removed", PERF_RECORD_KSYMBOL, 0,
	  WORDS(0x1000, PAIR(32, 1 | PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER << 16), PATH_A),
	  .is_refused = true },
	{ "other type", PERF_RECORD_SAMPLE, 0, WORDS(1), .is_refused = true },
	{ "body too short", PERF_RECORD_FORK, 0, WORDS(IDS), .is_refused = true },
	{ "path with no end", PERF_RECORD_MMAP2, 0,
	  WORDS(IDS, 0x1000, 0x2000, 0, 0, 0, 0, 0, NO_END), .is_refused = true },
	{ "range wraps around", PERF_RECORD_MMAP2, 0,
	  WORDS(IDS, 0x1000, UINT64_MAX, 0, 0, 0, 0, 0, PATH_A), .is_refused = true },
	{ "build ID too long", PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_BUILD_ID,
	  WORDS(IDS, 0x1000, 0x2000, 0, 21, 0, 0, 0, PATH_A), .is_refused = true },
};

static void assert_same_mapping(const struct mapping_report *got, const struct mapping_report *want)
{
	assert_int_equal(got->start, want->start);
	assert_int_equal(got->end, want->end);
	assert_int_equal(got->file_offset, want->file_offset);
	assert_int_equal(got->is_executable, want->is_executable);
	assert_true(build_id_equal(&got->identity.build_id, &want->identity.build_id));
	assert_int_equal(got->identity.device, want->identity.device);
	assert_int_equal(got->identity.inode, want->identity.inode);
	assert_int_equal(got->identity.generation, want->identity.generation);
	assert_string_equal(got->path, want->path ? want->path : "");
}

static void check_record(void **state)
{
	const struct record_case *want = *state;
	size_t size = 8 * (want->word_count + 2);
	uint64_t words[MAX_WORDS + 2] = { PAIR(want->type, want->misc | size << 16) };
	struct side_band_record got;

	memcpy(words + 1, want->body, sizeof(want->body));
	words[want->word_count + 1] = want->is_padded ? NO_END : TIME;
	for (size_t cut = 0; cut < size; cut++)
		assert_false(side_band_record_parse(words, cut, !want->asked_for_inodes, &got));
	assert_int_equal(side_band_record_parse(words, size, !want->asked_for_inodes, &got),
			 !want->is_refused);
	if (want->is_refused)
		return;

	assert_int_equal(got.kind, want->record.kind);
	assert_int_equal(got.time_ns, TIME);
	assert_int_equal(got.pid, want->record.pid);
	assert_int_equal(got.tid, want->record.tid);
	assert_int_equal(got.parent_pid, want->record.parent_pid);
	assert_int_equal(got.parent_tid, want->record.parent_tid);
	assert_int_equal(got.lost, want->record.lost);
	assert_same_mapping(&got.mapping, &want->record.mapping);
}

int main(void)
{
	return RUN_TABLE(records, check_record);
}

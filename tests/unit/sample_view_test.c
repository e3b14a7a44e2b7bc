#include "daemon/host/sample_record.h"
#include "daemon/pipeline/sample_view.h"
#include "tests/unit/support/unit.h"

static struct sample_record record;
static struct sample_view view;

static void begin_record(void)
{
	memset(record.sections, 0xff, 8192);
	record.sample = (struct sample){ 0 };
}

static bool is_readable(void)
{
	return sample_view_init(&view, &record, record_size(&record));
}

static void sections_are_found_in_any_order_and_past_unknown_tags(void **state)
{
	struct sample_stack head = { .address = 0x7000 };
	const uint64_t chain[] = { 0x7040, 0x7020, 0x1234 };

	begin_record();
	memcpy(record_room(&record, sizeof(head)), "bytes", 5);
	record_add_section(&record, SECTION_STACK, &head, sizeof(head), 5);
	record_add_section(&record, SECTION_COUNT + 9, "later", 5, 0);
	record_add_section(&record, SECTION_CGROUP, "/a/", 3, 0);
	record_add_section(&record, SECTION_CHAIN, chain, sizeof(chain), 0);

	/* The ring's records have unused room at their end. */
	assert_true(sample_view_init(&view, &record, record_size(&record) + 100));
	assert_int_equal(view.snapshot.stack.address, 0x7000);
	assert_int_equal(view.snapshot.stack.size, 5);
	assert_memory_equal(view.snapshot.stack.bytes, "bytes", 5);
	assert_null(view.snapshot.stack.holes);
	assert_int_equal(view.sections[SECTION_CGROUP].size, 3);
	assert_memory_equal(view.sections[SECTION_CGROUP].payload, "/a/", 3);
	assert_int_equal(view.snapshot.chain_length, 1);
	assert_int_equal(view.snapshot.chain[0].return_address, 0x1234);
	assert_int_equal(view.snapshot.chain_end, 0x7040);
	assert_null(view.sections[SECTION_WAITS].payload);
	assert_false(view.snapshot.runs_go);
}

static void a_record_that_is_cut_anywhere_is_refused(void **state)
{
	begin_record();
	record_add_section(&record, SECTION_CGROUP, "/a/", 3, 0);
	for (size_t size = 0; size < record_size(&record); size++)
		assert_false(sample_view_init(&view, &record, size));
	while (--record.sample.section_bytes)
		assert_false(is_readable());
	assert_true(is_readable());
}

static struct size_case {
	const char *name;
	size_t size;
	enum section_tag tag;
	bool is_readable;
} size_cases[] = {
	{ "the longest path", SAMPLE_MAX_CGROUP_BYTES, SECTION_CGROUP, true },
	{ "too long a path", SAMPLE_MAX_CGROUP_BYTES + 1, SECTION_CGROUP, false },
	{ "too long a command", SAMPLE_MAX_ARGUMENT_BYTES + 1, SECTION_ARGUMENTS, false },
	{ "half a kernel address", 4, SECTION_KERNEL_STACK, false },
	{ "too many kernel frames", 8UL * SAMPLE_MAX_KERNEL_FRAMES + 8, SECTION_KERNEL_STACK,
	  false },
	{ "a stack without its head", 8, SECTION_STACK, false },
	{ "only one wait", sizeof(struct sample_wait), SECTION_WAITS, false },
	{ "a part of Go's stacks", 8, SECTION_GO, false },
};

static void check_size(void **state)
{
	const struct size_case *want = *state;

	begin_record();
	record_add_section(&record, want->tag, NULL, 0, want->size);
	assert_int_equal(is_readable(), want->is_readable);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sections_are_found_in_any_order_and_past_unknown_tags),
		cmocka_unit_test(a_record_that_is_cut_anywhere_is_refused),
	};

	return RUN_TESTS(tests) + RUN_TABLE(size_cases, check_size);
}

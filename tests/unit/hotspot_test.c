/* The readers of HotSpot's memory, on a mock JVM. */
#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/scoped.h"
#include "tests/unit/support/mock_jvm.h"
#include "tests/unit/support/unit.h"

static struct mock_jvm mock;
static struct mock_image *const image = &mock.image;

static uint64_t now_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

static void make_jvm(unsigned version, unsigned machine)
{
	jvm_clear(&mock.jvm);
	mock_image_init(image, version, machine);
	mock_jvm_init(&mock);
}

/* Returns the time of a sample that the JVM has caught up with. */
static uint64_t catch_up(void)
{
	uint64_t time_ns = now_ns();

	assert_int_equal(jvm_catch_up(&mock.jvm, time_ns), 0);
	return time_ns;
}

static void start_jvm(unsigned version)
{
	make_jvm(version, EM_X86_64);
	catch_up();
}

static void assert_stack(uint64_t time_ns, const char *want)
{
	uint8_t stack[MOCK_STACK_BYTES];
	struct snapshot snapshot = mock_snapshot(image, stack);

	assert_int_equal(mock_jvm_sample(&mock, &snapshot, time_ns), 0);

	SCOPED(heap) char *text = mock_jvm_describe(&mock);
	assert_string_equal(text, want);
}

static const struct version_case {
	const char *name;
	unsigned version;
	int state;
} versions[] = {
	{ "JDK 7", 7, -ENOTSUP }, { "JDK 8", 8, 0 },	      { "JDK 11", 11, 0 },
	{ "JDK 17", 17, 0 },	  { "JDK 21", 21, 0 },	      { "JDK 23", 23, 0 },
	{ "JDK 25", 25, 0 },	  { "JDK 26", 26, -ENOTSUP },
};

static void check_version(void **state)
{
	static const unsigned machines[] = { EM_X86_64, EM_AARCH64 };
	const struct version_case *want = *state;

	for (size_t i = 0; i < ARRAY_LEN(machines); i++) {
		make_jvm(want->version, machines[i]);
		mock_add_thread(image);
		assert_int_equal(jvm_catch_up(&mock.jvm, now_ns()), want->state);
		if (want->state == 0) {
			assert_int_equal(mock.jvm.layout.version, want->version);
			assert_stack(now_ns(), MOCK_THREAD_STACK);
		}
	}
}

static void new_tables_with_an_old_number_are_refused(void **state)
{
	make_jvm(17, EM_X86_64);
	mock_set(image, 0, "Abstract_VM_Version::_vm_major_version", 7);
	assert_int_equal(jvm_catch_up(&mock.jvm, now_ns()), -ENOTSUP);
}

static void tables_that_lack_a_field_are_refused(void **state)
{
	make_jvm(17, EM_X86_64);
	*(char *)memmem(image->bytes, MOCK_BYTES, "_constMethod", strlen("_constMethod")) = 'x';
	assert_int_equal(jvm_catch_up(&mock.jvm, now_ns()), -ENOTSUP);
}

static void a_jvm_is_read_once_it_has_started(void **state)
{
	make_jvm(17, EM_X86_64);
	mock_set(image, 0, "StubRoutines::_call_stub_return_address", 0);
	assert_int_equal(jvm_catch_up(&mock.jvm, now_ns()), -EAGAIN);
	mock_add_thread(image);
	assert_stack(now_ns(), MOCK_THREAD_STACK);
}

static const struct packed_case {
	const char *name;
	unsigned version;
	struct bytes bytes;
	uint32_t value;
} packed_numbers[] = {
	{ "old: zero", 19, BYTES(0), 0 },
	{ "old: the largest of one byte", 19, BYTES(191), 191 },
	{ "old: the least of two bytes", 19, BYTES(192, 0), 192 },
	{ "old: the largest of two bytes", 19, BYTES(255, 191), 12479 },
	{ "old: the least of three bytes", 19, BYTES(192, 192, 0), 12480 },
	{ "old: the largest", 19, BYTES(255, 252, 252, 252, 252), UINT32_MAX },
	{ "new: zero", 20, BYTES(1), 0 },
	{ "new: the largest of one byte", 20, BYTES(191), 190 },
	{ "new: the least of two bytes", 20, BYTES(192, 1), 191 },
	{ "new: the largest of two bytes", 20, BYTES(255, 191), 12414 },
	{ "new: the least of three bytes", 20, BYTES(192, 192, 1), 12415 },
	{ "new: the largest", 20, BYTES(192, 254, 253, 253, 253), UINT32_MAX },
};

static void check_packed(void **state)
{
	const struct packed_case *want = *state;

	start_jvm(want->version);

	uint64_t start = mock_add_bytes(image, want->bytes.data, want->bytes.size), next = start;
	struct probe probe = { &mock.jvm.memory, now_ns(), false };
	assert_int_equal(vm_read_packed(&probe, &mock.jvm.layout, &next), want->value);
	assert_int_equal(next - start, want->bytes.size);
}

#define STEP(bci, line) ((bci) << 3 | (line))

static const struct line_case {
	const char *name;
	unsigned version;
	struct bytes table;
	int32_t bci;
	uint32_t line;
} lines[] = {
	{ "no table", 17, { 0 }, 0, 0 },
	{ "at a row", 17, BYTES(STEP(0, 5), STEP(4, 1)), 4, 6 },
	{ "between rows", 17, BYTES(STEP(0, 5), STEP(4, 1)), 3, 5 },
	{ "after the last row", 17, BYTES(STEP(0, 5), STEP(4, 1)), 900, 6 },
	{ "before the first row", 17, BYTES(STEP(2, 5)), 1, 0 },
	{ "an unknown index", 17, BYTES(STEP(0, 5)), -1, 0 },
	{ "steps in full", 17, BYTES(0xff, 80, 208, 28), 40, 1000 },
	{ "steps in full, from JDK 20", 21, BYTES(0xff, 81, 209, 29), 40, 1000 },
	{ "a line that goes back", 17, BYTES(STEP(0, 7), 0xff, 8, 5), 4, 4 },
	{ "rows out of order", 17, BYTES(STEP(9, 7), 0xff, 13, 2), 5, 8 },
	{ "at two rows, the first", 17, BYTES(STEP(1, 3), STEP(0, 2)), 1, 3 },
	{ "after two rows, the last", 17, BYTES(STEP(1, 3), STEP(0, 2)), 2, 5 },
};

static void check_line(void **state)
{
	const struct line_case *want = *state;

	start_jvm(want->version);

	uint64_t address =
		mock_add_method(image, (struct mock_method){ "A", "f", NULL, want->table.data,
							     .line_bytes = want->table.size });
	const struct java_method *method =
		java_method_find(&mock.jvm.methods, address, NULL, catch_up());
	assert_non_null(method);
	assert_int_equal(java_method_line(method, want->bci), want->line);
}

static uint64_t read_word(struct jvm_memory *memory, uint64_t address, uint64_t not_before_ns)
{
	return probe_word(&(struct probe){ memory, not_before_ns, false }, address);
}

static void a_page_is_read_again_only_if_it_is_too_old(void **state)
{
	struct jvm_memory *memory = &mock.jvm.memory;

	start_jvm(17);

	uint64_t first_ns = now_ns();
	size_t requests = mock.request_count;
	mock_put(image, MOCK_HEAP, 8, 1);
	assert_int_equal(read_word(memory, MOCK_HEAP, first_ns), 1);
	mock_put(image, MOCK_HEAP, 8, 2);
	assert_int_equal(read_word(memory, MOCK_HEAP, first_ns), 1);
	assert_int_equal(mock.request_count, requests + 1);
	assert_int_equal(read_word(memory, MOCK_HEAP, now_ns()), 2);
}

static uint64_t request_ns;

static void note_time(struct mock_jvm *unused)
{
	request_ns = now_ns();
}

static void a_page_is_as_old_as_the_start_of_its_request(void **state)
{
	start_jvm(17);
	mock.before_request = note_time;
	read_word(&mock.jvm.memory, MOCK_HEAP, now_ns());
	mock_put(image, MOCK_HEAP, 8, 2);
	assert_int_equal(read_word(&mock.jvm.memory, MOCK_HEAP, request_ns + 1), 2);
}

static void jvms_do_not_share_pages(void **state)
{
	start_jvm(17);

	struct jvm_memory other = mock.jvm.memory;
	other.owner++;
	read_word(&mock.jvm.memory, MOCK_HEAP, 0);
	mock_put(image, MOCK_HEAP, 8, 2);
	assert_int_equal(read_word(&other, MOCK_HEAP, 0), 2);
}

static void a_read_across_pages_is_whole_or_fails(void **state)
{
	start_jvm(17);
	mock_put(image, MOCK_HEAP - 3, 8, 0x1122334455667788);
	mock_put(image, MOCK_BASE + MOCK_BYTES - 4, 4, 7);

	struct probe probe = { &mock.jvm.memory, now_ns(), false };
	assert_int_equal(probe_word(&probe, MOCK_HEAP - 3), 0x1122334455667788);
	assert_int_equal(probe_word(&probe, MOCK_BASE + MOCK_BYTES - 4), 0);
	assert_true(probe.failed);
	assert_int_equal(probe_word(&probe, MOCK_HEAP - 3), 0);
}

static void only_a_lasting_failure_ends_the_requests(void **state)
{
	static const int failures[] = { -EAGAIN, -ESRCH };

	start_jvm(17);
	mock_put(image, MOCK_HEAP, 8, 1);
	for (size_t i = 0; i < ARRAY_LEN(failures); i++) {
		mock.failure = failures[i];
		assert_int_equal(read_word(&mock.jvm.memory, MOCK_HEAP, now_ns()), 0);
		mock.failure = 0;
		assert_int_equal(read_word(&mock.jvm.memory, MOCK_HEAP, now_ns()),
				 failures[i] == -EAGAIN);
	}
}

static const char *name_at(uint64_t address, uint64_t time_ns)
{
	const struct java_method *method =
		java_method_find(&mock.jvm.methods, address, NULL, time_ns);

	return java_method_was_there(method, time_ns) ? method->name : "?";
}

static uint64_t add_method(const char *class_name, const char *name)
{
	return mock_add_method(image, (struct mock_method){ class_name, .name = name });
}

/* The method must be the last that was added. */
static void replace_method(uint64_t address, const char *class_name, const char *name)
{
	mock_count(image, image->unloads);
	image->next_data = address;
	assert_int_equal(add_method(class_name, name), address);
}

static const struct unloading_case {
	const char *name;
	bool was_seen; /* Before the unloading. */
	const char *new_class;
	const char *new_name;
	const char *earlier_name; /* For a sample from before the unloading, read after it. */
} unloadings[] = {
	{ "a method first seen after it", false, "B", "g", "?" },
	{ "one first seen after it that may have stayed", false, "A", "f", "?" },
	{ "another class in a known one's place", true, "B", "g", "?" },
	{ "a class of the same name in its place", true, "A", "g", "?" },
	{ "one seen before and after it, which may have come back", true, "A", "f", "?" },
};

static void check_unloading(void **state)
{
	const struct unloading_case *want = *state;

	start_jvm(17);

	uint64_t address = add_method("A", "f");
	if (want->was_seen)
		assert_string_equal(name_at(address, catch_up()), "f");

	uint64_t earlier_ns = now_ns();
	replace_method(address, want->new_class, want->new_name);
	catch_up();
	assert_string_equal(name_at(address, earlier_ns), want->earlier_name);
	assert_string_equal(name_at(address, catch_up()), want->new_name);
	assert_string_equal(name_at(address, earlier_ns), want->earlier_name);
}

static void an_unloading_casts_no_doubt_until_a_class_is_loaded(void **state)
{
	start_jvm(17);

	uint64_t first = add_method("A", "f"), second = add_method("B", "g");
	uint64_t earlier_ns = catch_up();
	mock_count(image, image->unloads);
	catch_up();
	assert_string_equal(name_at(first, earlier_ns), "f");
	add_method("C", "h");
	catch_up();
	assert_string_equal(name_at(second, earlier_ns), "?");
}

static const struct loader_case {
	const char *name;
	const char *class_name;
	bool is_for_one_class;
	const char *earlier_name;
} loaders[] = {
	{ "the JVM's own loader", NULL, false, "f" },
	{ "that of the class path", "jdk/internal/loader/ClassLoaders$AppClassLoader", false, "f" },
	{ "a hidden class's", "jdk/internal/loader/ClassLoaders$AppClassLoader", true, "?" },
	{ "a program's own", "java/net/URLClassLoader", false, "?" },
};

static void check_loader(void **state)
{
	const struct loader_case *want = *state;

	start_jvm(17);

	uint64_t loader = mock_add_loader(image, want->class_name, want->is_for_one_class);
	uint64_t address =
		mock_add_method(image, (struct mock_method){ "A", "f", .loader = loader });
	assert_string_equal(name_at(address, catch_up()), "f");

	uint64_t earlier_ns = now_ns();
	mock_count(image, image->unloads);
	add_method("B", "g");
	catch_up();
	assert_string_equal(name_at(address, earlier_ns), want->earlier_name);
}

static const struct late_loader_case {
	const char *name;
	bool is_listed;
	const char *earlier_name;
} late_loaders[] = {
	{ "a lasting loader that is met only after unloadings", true, "f" },
	{ "a freed loader that looks like a lasting one", false, "?" },
};

static void check_late_loader(void **state)
{
	const struct late_loader_case *want = *state;

	start_jvm(17);

	uint64_t loader = mock_add_loader(image, NULL, false);
	uint64_t address =
		mock_add_method(image, (struct mock_method){ "A", "f", .loader = loader });
	if (!want->is_listed)
		mock_add_loader(image, NULL, false);
	for (int look = 0; look < 2; look++) {
		uint64_t earlier_ns = now_ns();

		mock_count(image, image->unloads);
		add_method("B", "g");
		catch_up();
		assert_string_equal(name_at(address, earlier_ns), look ? want->earlier_name : "?");
	}
}

static void without_counters_each_collection_may_unload(void **state)
{
	make_jvm(17, EM_X86_64);
	mock_set(image, 0, "PerfMemory::_prologue", 0);

	uint64_t address = add_method("A", "f");
	assert_string_equal(name_at(address, catch_up()), "f");
	replace_method(address, "B", "g");
	mock_count(image, image->collections);
	catch_up();
	assert_string_equal(name_at(address, catch_up()), "g");
}

static void with_an_agent_a_collection_may_free_methods(void **state)
{
	make_jvm(17, EM_X86_64);
	mock_set(image, 0, "JvmtiExport::_can_walk_any_space", true);

	uint64_t address = add_method("A", "f");
	catch_up();
	assert_string_equal(name_at(address, catch_up()), "f");

	uint64_t earlier_ns = now_ns();
	mock_count(image, image->collections);
	image->next_data = address;
	add_method("B", "g");
	catch_up();
	assert_string_equal(name_at(address, earlier_ns), "?");
	assert_string_equal(name_at(address, catch_up()), "g");
}

static void start_thread(unsigned version)
{
	make_jvm(version, EM_X86_64);
	mock_add_thread(image);
	catch_up();
	assert_stack(now_ns(), MOCK_THREAD_STACK);
}

static void a_known_stack_needs_only_the_poll(void **state)
{
	start_thread(17);
	assert_stack(now_ns(), MOCK_THREAD_STACK);

	size_t requests = mock.request_count;
	assert_stack(now_ns(), MOCK_THREAD_STACK);
	assert_int_equal(mock.request_count, requests + 1);
}

static void a_freed_blob_is_noticed(void **state)
{
	start_thread(17);

	struct code_cache *code = &mock.jvm.code;
	struct code_blob *blob = code_cache_find(code, image->compiled_code, catch_up());
	assert_false(code_cache_recheck(code, &blob, 1, now_ns()));
	assert_false(blob_needs_recheck(code, blob));
	mock_free_last_blob(image, image->compiled_code);

	uint64_t time_ns = catch_up();
	assert_true(blob_needs_recheck(code, blob));
	assert_true(code_cache_recheck(code, &blob, 1, time_ns));
	assert_null(code_cache_find(code, image->compiled_code, time_ns));
}

/* Its size and its code are the same, so the heap looks as it did. */
static void replace_compiled_method(const char *name)
{
	const struct code_blob *blob =
		code_cache_find(&mock.jvm.code, image->compiled_code, now_ns());
	uint8_t code[13];

	memcpy(code, mock_bytes(image, blob->code), sizeof(code));
	mock_free_last_blob(image, blob->code);
	mock_add_blob(image, (struct mock_blob){ "nmethod", code, sizeof(code), blob->frame_bytes,
						 add_method("New", name), .safepoint = 7 });
}

static void a_blob_in_anothers_place_has_its_own_name(void **state)
{
	start_thread(17);
	replace_compiled_method("total");
	assert_stack(now_ns(), "native;entry;shop.Main.main:10;New.total:0;arraycopy;");
}

static void without_a_sweeper_a_collection_shows_that_code_may_be_gone(void **state)
{
	start_thread(21);
	mock_count(image, image->collections);
	replace_compiled_method("total");
	assert_stack(now_ns(), "native;entry;shop.Main.main:10;New.total:0;arraycopy;");
}

static void a_later_blob_is_not_lent_to_a_call_of_another_name(void **state)
{
	start_thread(17);

	uint64_t earlier_ns = now_ns();
	replace_compiled_method("other");
	assert_stack(earlier_ns, "native;entry;shop.Main.main:10;?;arraycopy;");
	assert_int_equal(mock.stack.fault, JVM_FAULT_GONE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(new_tables_with_an_old_number_are_refused),
		cmocka_unit_test(tables_that_lack_a_field_are_refused),
		cmocka_unit_test(a_jvm_is_read_once_it_has_started),
		cmocka_unit_test(a_page_is_read_again_only_if_it_is_too_old),
		cmocka_unit_test(a_page_is_as_old_as_the_start_of_its_request),
		cmocka_unit_test(jvms_do_not_share_pages),
		cmocka_unit_test(a_read_across_pages_is_whole_or_fails),
		cmocka_unit_test(only_a_lasting_failure_ends_the_requests),
		cmocka_unit_test(an_unloading_casts_no_doubt_until_a_class_is_loaded),
		cmocka_unit_test(without_counters_each_collection_may_unload),
		cmocka_unit_test(with_an_agent_a_collection_may_free_methods),
		cmocka_unit_test(a_known_stack_needs_only_the_poll),
		cmocka_unit_test(a_freed_blob_is_noticed),
		cmocka_unit_test(a_blob_in_anothers_place_has_its_own_name),
		cmocka_unit_test(without_a_sweeper_a_collection_shows_that_code_may_be_gone),
		cmocka_unit_test(a_later_blob_is_not_lent_to_a_call_of_another_name),
	};

	return RUN_TABLE(versions, check_version) + RUN_TABLE(packed_numbers, check_packed) +
	       RUN_TABLE(lines, check_line) + RUN_TABLE(unloadings, check_unloading) +
	       RUN_TABLE(loaders, check_loader) + RUN_TABLE(late_loaders, check_late_loader) +
	       RUN_TESTS(tests);
}

#include <errno.h>

#include "symbolizer/demangle.h"
#include "symbolizer/jit_files.h"
#include "tests/unit/support/files.h"
#include "tests/unit/support/unit.h"

struct named_runtime {
	int fd;
	struct jit_file_position position;
	struct jit_symbols symbols;
};

static struct named_runtime runtime_new(void)
{
	return (struct named_runtime){ .fd = file_holding("", 0) };
}

static void runtime_release(struct named_runtime *runtime)
{
	close(runtime->fd);
	jit_symbols_deinit(&runtime->symbols);
}

static const char *name_at(const struct named_runtime *runtime, uint64_t address, uint64_t time_ns)
{
	return intern_string(&runtime->symbols.names,
			     jit_symbols_find(&runtime->symbols, address, time_ns));
}

static int grow_map(struct named_runtime *runtime, const char *text, uint64_t time_ns)
{
	file_append_text(runtime->fd, text);
	return perf_map_read(runtime->fd, time_ns, &runtime->position, &runtime->symbols);
}

static const struct map_case {
	const char *name;
	const char *text;
	uint64_t address;
	const char *function;
} maps[] = {
	{ "name with spaces", "1000 20 JS:*f a.js:1\n", 0x101f, "JS:*f a.js:1" },
	{ "just past the end", "1000 20 f\n", 0x1020, "" },
	{ "Java's prefixes", "0x0000000000001000 0x0000000000000020 void f()\n", 0x1000,
	  "void f()" },
	{ "byte order mark and carriage return",
	  "\xef\xbb\xbf"
	  "1000 20 f\r\n",
	  0x1000, "f" },
	{ "large function", "1000 100000 f\n", 0x100fff, "f" },
	{ "newest entry wins", "1000 20 old\n1010 4 new\n", 0x1010, "new" },
	{ "bad lines are passed over", "\nzz\n1000\n1000 20 f\n1000 20\n1000 20x\n", 0x1000, "f" },
	{ "absurd size", "1000 ffffffffff f\n", 0x1000, "" },
	{ "wraps around", "ffffffffffffffff 20 f\n", 0, "" },
};

static void check_map(void **state)
{
	const struct map_case *want = *state;
	SCOPED(runtime) struct named_runtime runtime = runtime_new();

	assert_int_equal(grow_map(&runtime, want->text, 1), 0);
	assert_string_equal(name_at(&runtime, want->address, 1), want->function);
}

static void a_half_written_line_waits(void **state)
{
	SCOPED(runtime) struct named_runtime runtime = runtime_new();

	assert_int_equal(grow_map(&runtime, "1 2 f\n2000 20 hal", 1), 0);
	assert_string_equal(name_at(&runtime, 0x2000, 1), "");
	assert_int_equal(grow_map(&runtime, "f\n", 2), 0);
	assert_string_equal(name_at(&runtime, 0x2000, 1), "half");
	assert_int_equal(runtime.symbols.entries.count, 2);
}

static void a_reused_address_is_named_as_of_the_sample(void **state)
{
	SCOPED(runtime) struct named_runtime runtime = runtime_new();

	assert_int_equal(grow_map(&runtime, "1000 20 old\n", 10), 0);
	assert_int_equal(grow_map(&runtime, "1000 20 new\n", 20), 0);
	assert_string_equal(name_at(&runtime, 0x1000, 5), "old");
	assert_string_equal(name_at(&runtime, 0x1000, 19), "old");
	assert_string_equal(name_at(&runtime, 0x1000, 20), "new");
}

/* Java writes its whole map afresh on request. */
static void a_rewritten_map_is_read_again(void **state)
{
	static const char *const names[] = { "first", "a much longer name", "short" };
	SCOPED(runtime) struct named_runtime runtime = runtime_new();

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		SCOPED(heap) char *text = repeat_text("1000 20 ", names[i], 1, "\n");

		assert_int_equal(ftruncate(runtime.fd, 0), 0);
		assert_int_equal(grow_map(&runtime, text, i), 0);
		assert_string_equal(name_at(&runtime, 0x1000, i), names[i]);
	}
}

static void lines_may_cross_reads(void **state)
{
	SCOPED(runtime) struct named_runtime runtime = runtime_new();
	SCOPED(heap) char *text = repeat_text("", "1000 20 function\n", 20000, "");

	assert_int_equal(grow_map(&runtime, text, 1), 0);
	assert_int_equal(runtime.symbols.entries.count, 20000);
	assert_int_equal(runtime.symbols.names.count, 1);
}

static void a_very_long_name_spoils_no_other(void **state)
{
	SCOPED(runtime) struct named_runtime runtime = runtime_new();
	SCOPED(heap) char *text = repeat_text("1000 20 ", "3000 20 ", 25000, "");

	assert_int_equal(grow_map(&runtime, text, 1), 0);
	assert_int_equal(grow_map(&runtime, "\n2000 20 next\n", 1), 0);
	assert_int_equal(strlen(name_at(&runtime, 0x1000, 1)), NAME_SIZE - 1);
	assert_string_equal(name_at(&runtime, 0x2000, 1), "next");
	assert_string_equal(name_at(&runtime, 0x3000, 1), "");
}

static void a_gigabyte_is_refused_unread(void **state)
{
	SCOPED(runtime) struct named_runtime runtime = runtime_new();

	file_append_text(runtime.fd, "1000 20 f\n");
	assert_int_equal(ftruncate(runtime.fd, 1 << 30), 0);
	assert_int_equal(grow_map(&runtime, "", 1), -EFBIG);
	assert_int_equal(jitdump_read(runtime.fd, 1, &runtime.position, &runtime.symbols), -EFBIG);
	assert_int_equal(jit_symbols_memory(&runtime.symbols), 0);
}

static void a_small_map_cannot_take_much_memory(void **state)
{
	SCOPED(runtime) struct named_runtime runtime = runtime_new();
	SCOPED(heap) char *text = repeat_text("", "1000 1000000 f\n", 10000, "");

	assert_int_equal(grow_map(&runtime, text, 1), -EFBIG);
	assert_in_range(jit_symbols_memory(&runtime.symbols), 0, 128 << 20);
}

enum {
	LOAD,
	MOVE_CODE,
	DEBUG_INFO,
	COUNTER_TIMES = 1,
};

struct dump {
	uint32_t magic, version, header_size, machine, padding, pid;
	uint64_t time_ns, flags;
	struct {
		uint32_t type, size;
		uint64_t time_ns, ids, vma, start, code_size, serial;
		char name_and_code[8];
	} records[3];
	struct {
		uint32_t type, size;
		uint64_t time_ns, ids, vma, old_start, start, code_size, serial;
	} move;
};

static const struct dump whole_dump = {
	0x4a695444, 1, offsetof(struct dump, records),
	.records = {
		{ LOAD, 64, 10, .start = 0x1000, .code_size = 4, .name_and_code = "old\0\xc3" },
		{ DEBUG_INFO, 64, 15, .start = 0x1000, .code_size = 4, .name_and_code = "no" },
		{ LOAD, 64, 20, .start = 0x1000, .code_size = 4, .name_and_code = "new\0\xc3" },
	},
	.move = { MOVE_CODE, 64, 30, .old_start = 0x1000, .start = 0x2000, .code_size = 4 },
};

static int grow_dump(struct named_runtime *runtime, const void *bytes, size_t size)
{
	file_append(runtime->fd, bytes, size);
	return jitdump_read(runtime->fd, 100, &runtime->position, &runtime->symbols);
}

static void a_jitdump_may_be_cut_anywhere(void **state)
{
	SCOPED(runtime) struct named_runtime runtime = runtime_new();

	for (size_t i = 0; i < sizeof(whole_dump); i++)
		assert_int_equal(grow_dump(&runtime, (const char *)&whole_dump + i, 1), 0);
	assert_int_equal(runtime.symbols.entries.count, 3);
	assert_string_equal(name_at(&runtime, 0x1003, 19), "old");
	assert_string_equal(name_at(&runtime, 0x1003, 20), "new");
	assert_string_equal(name_at(&runtime, 0x2000, 30), "new");
}

static void times_of_another_clock_are_not_used(void **state)
{
	SCOPED(runtime) struct named_runtime runtime = runtime_new();
	struct dump dump = whole_dump;

	dump.flags = COUNTER_TIMES;
	assert_int_equal(grow_dump(&runtime, &dump, sizeof(dump)), 0);
	assert_string_equal(name_at(&runtime, 0x1000, 19), "new");
}

static void a_record_of_no_size_ends_the_jitdump(void **state)
{
	SCOPED(runtime) struct named_runtime runtime = runtime_new();
	struct dump dump = whole_dump;

	dump.records[1].size = 0;
	assert_int_equal(grow_dump(&runtime, &dump, sizeof(dump)), -EINVAL);
	assert_string_equal(name_at(&runtime, 0x1000, 100), "old");
}

static void another_kind_of_file_is_no_jitdump(void **state)
{
	SCOPED(runtime) struct named_runtime runtime = runtime_new();

	assert_int_equal(grow_dump(&runtime, &whole_dump.records, sizeof(whole_dump.records)),
			 -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_half_written_line_waits),
		cmocka_unit_test(a_reused_address_is_named_as_of_the_sample),
		cmocka_unit_test(a_rewritten_map_is_read_again),
		cmocka_unit_test(lines_may_cross_reads),
		cmocka_unit_test(a_very_long_name_spoils_no_other),
		cmocka_unit_test(a_gigabyte_is_refused_unread),
		cmocka_unit_test(a_small_map_cannot_take_much_memory),
		cmocka_unit_test(a_jitdump_may_be_cut_anywhere),
		cmocka_unit_test(times_of_another_clock_are_not_used),
		cmocka_unit_test(a_record_of_no_size_ends_the_jitdump),
		cmocka_unit_test(another_kind_of_file_is_no_jitdump),
	};
	return RUN_TABLE(maps, check_map) + RUN_TESTS(tests);
}

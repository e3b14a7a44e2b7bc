/* How functions, strings and scripts are read from V8's heap. Each test runs on two versions. */
#include "tests/unit/support/mock_v8.h"
#include "tests/unit/support/unit.h"

enum {
	TEXT_ROOM = RUNTIME_MAX_TEXT_BYTES - SEGMENT_HEAD_BYTES,
	MAX_SOURCE_BYTES = 64 << 20,
};

static const struct runtime_keying keying = { .seed = 1, .has_lines = true };
static unsigned version;
static struct mock_v8 mock;
static const struct v8_layout *const layout = &mock.runtime.recipe.v8;
/* Of the object that was described last. */
static struct language_function *described;
static struct v8_tables tables;

static int set_up(void **state)
{
	mock_v8_init(&mock, version, &arch_x86_64);
	return 0;
}

static bool try_to_describe(uint64_t object)
{
	free(described);
	described = mock_v8_describe(&mock, keying, object - 1);
	return described && v8_tables_init(&tables, layout, language_function_lines(described));
}

static const struct language_function *describe(uint64_t object)
{
	assert_true(try_to_describe(object));
	return described;
}

static uint64_t header_of(uint64_t code)
{
	return code - layout->header_bytes + 1;
}

static uint64_t text(const char *latin1)
{
	return mock_v8_text(&mock, latin1);
}

static uint64_t new_function(uint64_t name, uint64_t file)
{
	uint64_t script = mock_v8_script(&mock, file, text(""));

	return mock_v8_function(&mock, (struct mock_v8_function){ name, .script = script });
}

static void check_name(uint64_t string, const char *want)
{
	describe(new_function(string, text("a.js")));

	SCOPED(heap) char *name = strndup(described->name, described->own_name_bytes);
	assert_string_equal(name, want);
}

static void flat_strings_become_utf8(void **state)
{
	check_name(text("run"), "run");
	check_name(text("caf\xe9"), "café");
	check_name(mock_v8_wide_text(&mock, u"größe名"), "größe名");
	check_name(mock_v8_wide_text(&mock, u"a\U0001d6fcb"), "a\U0001d6fcb");
	check_name(text(""), "<anonymous>");
}

static void indirect_strings_are_followed(void **state)
{
	uint64_t digits = text("0123456789"), wide = mock_v8_wide_text(&mock, u"αβγδ");
	uint64_t outside = mock_v8_external(&mock, digits - 1 + 16 + 5, 5, true);

	check_name(mock_v8_thin(&mock, digits), "0123456789");
	check_name(mock_v8_slice(&mock, digits, 2, 3), "234");
	check_name(mock_v8_slice(&mock, wide, 1, 2), "βγ");
	check_name(mock_v8_slice(&mock, mock_v8_thin(&mock, digits), 7, 2), "78");
	check_name(outside, "56789");
	check_name(mock_v8_slice(&mock, outside, 1, 2), "67");
	check_name(mock_v8_external(&mock, digits - 1 + 16, 2, false), "01");
}

static void joined_strings_keep_their_order(void **state)
{
	uint64_t left = mock_v8_join(&mock, text("get"), mock_v8_wide_text(&mock, u" π"));
	uint64_t right = mock_v8_join(&mock, mock_v8_slice(&mock, text("abcd"), 1, 2), text("xyz"));

	check_name(mock_v8_join(&mock, left, right), "get πbcxyz");
	/* Flattening leaves all in the first half. */
	check_name(mock_v8_join(&mock, text("flat"), text("")), "flat");
}

static void a_string_that_contains_itself_is_cut(void **state)
{
	uint64_t first = mock_v8_join(&mock, text("a"), text("b"));
	uint64_t second = mock_v8_join(&mock, text("a"), text("b"));

	mock_v8_set(&mock, first, 16, first);
	check_name(first, "...");
	mock_v8_set(&mock, second, 24, second);
	check_name(second, "aaaaaaaaaaaa...");
}

static void a_long_name_loses_its_end(void **state)
{
	SCOPED(heap) char *longest = repeat_text("<", "n", TEXT_ROOM - 1, "");
	SCOPED(heap) char *too_long = repeat_text("<", "n", TEXT_ROOM - 1, ">");
	SCOPED(heap) char *cut = repeat_text("<", "n", TEXT_ROOM - 1, "...");

	check_name(text(longest), longest);
	check_name(text(too_long), cut);
	check_name(mock_v8_join(&mock, text(longest), text(">")), cut);
}

static void a_cut_leaves_no_half_of_a_surrogate_pair(void **state)
{
	uint16_t units[TEXT_ROOM] = { 'a' };

	for (size_t i = 1; i < TEXT_ROOM - 1; i++)
		units[i] = i % 2 ? 0xd835 : 0xdefc;
	describe(new_function(mock_v8_wide_text(&mock, units), text("a.js")));
	assert_non_null(strstr(described->name, "\U0001d6fc"));
	/* This byte would begin the UTF-8 of a surrogate. */
	assert_null(strchr(described->name, '\xed'));
}

static void a_long_path_loses_its_start(void **state)
{
	SCOPED(heap) char *path = repeat_text("/", "d", 600, "/a.js");
	SCOPED(heap) char *cut = repeat_text("...", "d", TEXT_ROOM - strlen("/a.js"), "/a.js");

	assert_string_equal(describe(new_function(text("f"), text(path)))->file, cut);
	assert_string_equal(described->name, "f (a.js)");
}

static void a_long_joined_path_keeps_its_base_name(void **state)
{
	SCOPED(heap) char *folder = repeat_text("/", "d", 600, "");
	uint64_t path = mock_v8_join(&mock, text(folder), text("/a.js"));

	assert_string_equal(describe(new_function(text("f"), path))->name, "f (a.js)");

	/* Whatever is left before that must be of the folder, and not of the heap around it. */
	const char *rest = described->file + strlen("...");
	assert_string_equal(rest + strspn(rest, "d"), "/a.js");
}

static void names_are_found_behind_any_number_of_variables(void **state)
{
	static const uint32_t counts[] = { 0, 1, 74, 75, 200 };
	struct mock_v8_function function = { 0, text("inferred"),
					     mock_v8_script(&mock, text("a.js"), text("")),
					     .start_position = 123 };

	for (size_t i = 0; i < 2 * ARRAY_LEN(counts); i++) {
		function.name = text(i % 2 ? "own" : "");
		function.variable_count = counts[i / 2];
		assert_string_equal(describe(mock_v8_function(&mock, function))->name,
				    i % 2 ? "own (a.js)" : "inferred (a.js)");
		assert_int_equal(tables.head.start_position, 123);
	}
}

static void a_function_without_a_script_is_a_builtin(void **state)
{
	describe(mock_v8_function(&mock, (struct mock_v8_function){ .name = text("map") }));
	assert_int_equal(tables.head.kind, V8_BUILTIN);
	assert_memory_equal(described->name, "map ", 4);
}

static void a_script_is_found_behind_a_debuggers_data(void **state)
{
	struct mock_v8_thread thread = mock_v8_add_thread(&mock);

	mock_v8_set(&mock, thread.hot, layout->function_script,
		    mock_v8_debug_info(&mock, thread.script));
	assert_string_equal(describe(thread.hot)->name, "hot (a.js)");
}

static void an_export_of_webassembly_is_a_builtin_without_a_name(void **state)
{
	struct mock_v8_thread thread = mock_v8_add_thread(&mock);

	mock_v8_set(&mock, thread.hot, 8, mock_v8_wasm_export(&mock));
	assert_int_equal(describe(thread.hot)->head.pieces[PIECE_NAME].size, 0);
	assert_int_equal(tables.head.kind, V8_BUILTIN);
}

static void a_source_url_names_the_script_and_a_file_url_is_a_path(void **state)
{
	static const char *const cases[][2] = {
		{ "", "a.js" },
		{ "webpack://app/./b%20c.js?d", "webpack://app/./b%20c.js?d" },
		{ "file:///my%20app/m%C3%B3dulo.mjs?v=a/b", "/my app/m\u00f3dulo.mjs" },
		{ "file:///a%00%2.mjs#b", "/a?%2.mjs" },
	};
	struct mock_v8_thread thread = mock_v8_add_thread(&mock);

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		mock_v8_set(&mock, thread.script, MOCK_V8_SCRIPT_URL,
			    mock_v8_text(&mock, cases[i][0]));
		assert_string_equal(i ? describe(thread.hot)->file :
					basename(describe(thread.hot)->file),
				    cases[i][1]);
	}
}

static void a_scripts_key_follows_its_source_and_not_its_address(void **state)
{
	uint64_t script = mock_v8_script(&mock, text("a.js"), text("a\nb"));
	uint64_t key = describe(script)->head.key;

	script = mock_v8_move(&mock, script, 72);
	assert_int_equal(describe(script)->head.key, key);
	mock_v8_set(&mock, script, 8, text("ab\n"));
	assert_int_not_equal(describe(script)->head.key, key);
}

static void a_function_leads_to_its_line(void **state)
{
	struct mock_v8_thread thread = mock_v8_add_thread(&mock);

	assert_string_equal(describe(thread.warm)->file, "/app/a.js");
	assert_int_equal(v8_position_of_bytecode(&tables, 0), 7);

	struct v8_reference script = tables.head.script;
	assert_int_equal(describe(script.address + 1)->head.key, script.key);
	assert_int_equal(v8_line_of_position(&tables, 7), 2);
}

static void bytecode_is_found_behind_baseline_code(void **state)
{
	struct mock_v8_thread thread = mock_v8_add_thread(&mock);
	uint64_t header = header_of(thread.baseline_code);

	mock_v8_set(&mock, thread.warm, 8, version == 10 ? header : mock_v8_get(&mock, header, 8));
	describe(thread.warm);
	assert_int_equal(v8_position_of_bytecode(&tables, 0), 7);
}

static void baseline_code_comes_with_its_bytecode(void **state)
{
	static const struct v8_bytecode_sizes sizes = { { { [2] = 2 } } };
	int32_t offset;

	describe(header_of(mock_v8_add_thread(&mock).baseline_code));
	assert_true(v8_bytecode_of_code(&tables, &sizes, 59, &offset));
	assert_int_equal(offset, 2);
}

static void optimized_code_lists_its_functions(void **state)
{
	struct mock_v8_thread thread = mock_v8_add_thread(&mock);
	struct v8_calls calls;

	describe(header_of(thread.optimized_code));
	assert_true(v8_calls_at(&tables, &(struct v8_site){ 120, .is_return = true }, &calls));
	assert_int_equal(calls.count, 2);
	assert_int_equal(calls.items[0].position, 19);
	assert_int_equal(calls.items[0].function.key, describe(thread.tiny)->head.key);
	assert_int_equal(calls.items[1].position, 14);
	assert_int_equal(calls.items[1].function.key, describe(thread.hot)->head.key);
}

static void maglevs_code_comes_with_its_exits(void **state)
{
	static const uint8_t exits[48] = { [47] = 7 };
	uint64_t function = new_function(text("f"), text("a.js"));
	uint64_t code = mock_v8_code(
		&mock, (struct mock_v8_code){ V8_MAGLEV, function,
					      .exits = cursor_over(exits, sizeof(exits)),
					      .translations = cursor_over("abc", 3) });

	describe(header_of(code));
	assert_int_equal(tables.parts[V8_PART_EXITS].size, sizeof(exits));
	assert_memory_equal(tables.parts[V8_PART_EXITS].data, exits, sizeof(exits));
	assert_int_equal(tables.parts[V8_PART_TRANSLATIONS].size, 3);
	assert_memory_equal(tables.parts[V8_PART_TRANSLATIONS].data, "abc", 3);
}

/* Otherwise the gap would be remembered under the code's key. */
static void code_is_not_described_while_an_inlined_function_is_absent(void **state)
{
	uint64_t function = new_function(text("f"), text("a.js"));
	uint64_t code = mock_v8_code(
		&mock, (struct mock_v8_code){ V8_TURBOFAN, function,
					      .inlined_function = MOCK_V8_FILLED + 1 });

	assert_false(try_to_describe(header_of(code)));
}

static void what_cannot_be_read_is_not_described(void **state)
{
	uint64_t absent = mock_v8_external(&mock, MOCK_V8_FILLED, 4, true);

	assert_false(try_to_describe(MOCK_V8_FILLED + 1));
	assert_false(try_to_describe(text("no function")));
	assert_false(try_to_describe(new_function(absent, text("a.js"))));
	assert_false(try_to_describe(mock_v8_script(&mock, text("a.js"), absent)));
}

static void an_object_may_end_where_memory_does(void **state)
{
	uint64_t last = MOCK_V8_END - 24 + 1;

	memcpy(mock_v8_bytes(&mock, last - 1), mock_v8_bytes(&mock, text("last") - 1), 24);
	check_name(last, "last");
}

/* `want` has a digit for the line of each position, up to the first that has none. */
static void check_lines(uint64_t source, const char *want)
{
	char lines[32] = "";

	describe(mock_v8_script(&mock, text("a.js"), source));
	for (size_t i = 0; i < strlen(want); i++)
		lines[i] = (char)('0' + v8_line_of_position(&tables, (int32_t)i));
	assert_string_equal(lines, want);
}

static void lines_end_as_the_language_says(void **state)
{
	check_lines(text(""), "10");
	check_lines(text("a\nb"), "11220");
	check_lines(text("a\n"), "1120");
	check_lines(text("a\r\nb\rc"), "11122330");
	check_lines(text("\n\r\r\n\n"), "1233450");
	check_lines(text("\f\v\x85("), "111110");
	check_lines(mock_v8_wide_text(&mock, u"a\u2028b\u2029\u0a0ac"), "11223330");
	check_lines(mock_v8_wide_text(&mock, u"\U0001d6fc\nb"), "111220");
	check_lines(mock_v8_join(&mock, text("a\r"), mock_v8_wide_text(&mock, u"\nb")), "111220");
}

static void describe_filled_script(char filler, uint32_t length)
{
	mock.filler = filler;
	describe(mock_v8_script(&mock, text("a.js"),
				mock_v8_external(&mock, MOCK_V8_FILLED, length, true)));
}

static void lines_beyond_the_table_are_unknown(void **state)
{
	describe_filled_script('\n', 300000);

	int32_t last = (int32_t)(tables.parts[V8_PART_POSITIONS].size / sizeof(uint32_t)) - 3;
	assert_in_range(last, 260000, 299999);
	assert_int_equal(v8_line_of_position(&tables, last), last + 1);
	assert_int_equal(v8_line_of_position(&tables, last + 1), 0);
	assert_int_equal(v8_line_of_position(&tables, 299999), 0);
}

static void reading_stops_when_the_table_is_full(void **state)
{
	describe_filled_script('\n', 4 * MAX_SOURCE_BYTES);
	/* An object is read twice, to see that it has not changed. */
	assert_in_range(mock.bytes_read, 1, 2 * MAX_SOURCE_BYTES);
}

#define TEST(name) cmocka_unit_test_setup(name, set_up)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(flat_strings_become_utf8),
		TEST(indirect_strings_are_followed),
		TEST(joined_strings_keep_their_order),
		TEST(a_string_that_contains_itself_is_cut),
		TEST(a_long_name_loses_its_end),
		TEST(a_cut_leaves_no_half_of_a_surrogate_pair),
		TEST(a_long_path_loses_its_start),
		TEST(a_long_joined_path_keeps_its_base_name),
		TEST(names_are_found_behind_any_number_of_variables),
		TEST(a_function_without_a_script_is_a_builtin),
		TEST(a_script_is_found_behind_a_debuggers_data),
		TEST(an_export_of_webassembly_is_a_builtin_without_a_name),
		TEST(a_source_url_names_the_script_and_a_file_url_is_a_path),
		TEST(a_scripts_key_follows_its_source_and_not_its_address),
		TEST(a_function_leads_to_its_line),
		TEST(bytecode_is_found_behind_baseline_code),
		TEST(baseline_code_comes_with_its_bytecode),
		TEST(optimized_code_lists_its_functions),
		TEST(maglevs_code_comes_with_its_exits),
		TEST(code_is_not_described_while_an_inlined_function_is_absent),
		TEST(what_cannot_be_read_is_not_described),
		TEST(an_object_may_end_where_memory_does),
		TEST(lines_end_as_the_language_says),
		TEST(lines_beyond_the_table_are_unknown),
		TEST(reading_stops_when_the_table_is_full),
	};
	int failures = 0;

	for (version = 10; version <= 14; version += 4)
		failures += RUN_TESTS(tests);
	return failures;
}

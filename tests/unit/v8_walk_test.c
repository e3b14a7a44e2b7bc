/* The walk over V8's frames, and the unwinder's use of it, on two versions and two machines. */
#include "tests/unit/support/mock_v8.h"
#include "tests/unit/support/unit.h"

enum {
	MAX_READS = 16384,
	EXIT_FRAME = 3,
	BUILTIN = MOCK_V8_BUILTINS + 0x400,
	CPP_CODE = 0x400000,
	JUNK = 0x1234567,
};

#define THREADS_ENTRIES "hot turbofan warm baseline main "
#define THREADS_CALLERS "script:warm@60 builtin:main+2 builtin "

static unsigned version;
static const struct arch *arch;
static struct mock_v8 mock;
static const struct v8_layout *const layout = &mock.runtime.recipe.v8;
static struct mock_v8_thread thread;
static struct mock_v8_sample sample;

static int set_up(void **state)
{
	mock_v8_init(&mock, version, arch);
	thread = mock_v8_add_thread(&mock);
	return 0;
}

/* Also checks that the description has the entry's key, as the worker does. */
static void print_function(FILE *stream, const struct runtime_frame *entry)
{
	SCOPED(heap)
	struct language_function *function =
		mock_v8_describe(&mock, sample.head->keying, entry->function_address);

	assert_non_null(function);
	assert_int_equal(function->head.key, entry->key);
	fprintf(stream, "%.*s", (int)function->own_name_bytes, function->name);
}

/* `want` has the name of each function and the kind of each piece of code, from the leaf on. */
static void check_entries(const char *want)
{
	static const char *const kinds[] = {
		[V8_STUB] = "stub", "regexp", "baseline", "maglev", "turbofan"
	};
	char text[256] = "";
	FILE *stream = fmemopen(text, sizeof(text), "w");

	mock_v8_sample(&mock, &sample);
	for (size_t i = 0; i < sample.stack.entry_count; i++) {
		unsigned kind = sample.stack.entries[i].v8_flags & V8_KIND_MASK;

		if (kind == V8_FUNCTION)
			print_function(stream, &sample.stack.entries[i]);
		fprintf(stream, "%s ", kinds[kind] ?: "");
	}
	assert_int_equal(fclose(stream), 0);
	assert_string_equal(text, want);
	assert_int_equal(sample.head->ending, WALK_IS_WHOLE);
}

/* Writes "class(offset of frameless code):function@offset in code", or "+offset in bytecode". */
static void print_frame(FILE *stream, const struct v8_frame *frame)
{
	static const char *const classes[] = { "script", "builtin", "regexp", "wasm", "other" };

	fputs(classes[frame->class], stream);
	if (frame->frameless.code)
		fprintf(stream, "(%u)", frame->frameless.offset);
	if (frame->has_function)
		fputc(':', stream);
	if (frame->function)
		print_function(stream, frame->function);
	if (frame->place.code)
		fprintf(stream, "@%u", frame->place.offset);
	if (frame->bytecode_offset != NO_POSITION)
		fprintf(stream, "+%d", frame->bytecode_offset);
	fputc(' ', stream);
}

static void check_frames(const char *want)
{
	char text[256] = "";
	FILE *stream = fmemopen(text, sizeof(text), "w");

	mock_v8_sample(&mock, &sample);
	for (size_t i = 0; i < sample.unwound.count; i++)
		print_frame(stream, &sample.stack.frames[i]);
	assert_int_equal(fclose(stream), 0);
	assert_string_equal(text, want);
}

static void each_tier_is_found(void **state)
{
	check_entries(THREADS_ENTRIES);
	check_frames("script:hot@64 " THREADS_CALLERS);
	assert_true(sample.stack.frames[2].is_interpreted);
}

static void an_optimized_caller_needs_no_function(void **state)
{
	mock_v8_enter(&mock, thread.tiny, 0, BUILTIN);
	check_entries("tiny turbofan warm baseline main ");
	check_frames("builtin:tiny+0 script:@64 " THREADS_CALLERS);
}

static void a_call_may_be_the_last_instruction(void **state)
{
	mock.pc = thread.optimized_code + MOCK_V8_CODE_BYTES;
	mock_v8_enter_stub(&mock, EXIT_FRAME, BUILTIN);
	check_frames("builtin script:hot@128 " THREADS_CALLERS);
}

static void a_frameless_builtin_keeps_its_callers_place(void **state)
{
	mock_v8_call(&mock, BUILTIN);
	check_frames("builtin:hot@64 " THREADS_CALLERS);
}

/* Its frame's function is the code's own, and yet the frame is the caller's. */
static void a_recursive_call_has_no_frame_at_first(void **state)
{
	mock_v8_call(&mock, thread.optimized_code);
	check_frames("script(0):hot@64 " THREADS_CALLERS);
}

static void code_that_cpp_has_just_called_is_kept(void **state)
{
	mock_v8_enter_from_cpp(&mock, 0, BUILTIN);
	mock_v8_call(&mock, thread.optimized_code);
	check_frames("script(0) script:hot@64 " THREADS_CALLERS);
}

/* Baseline code ends with a jump to the builtin that takes its frame down. */
static void what_follows_the_code_is_not_taken_for_a_prologue(void **state)
{
	static const uint8_t x86_64[] = { 0xe9, 0, 0, 0, 1, 0, 0, 0, 0, 0x55 };
	static const uint32_t aarch64[] = { 0x14001000, 0x910003fd };
	uint64_t pc = thread.baseline_code + MOCK_V8_CODE_BYTES - (arch->link ? 4 : 5);

	memcpy(mock_v8_bytes(&mock, pc), arch->link ? (const void *)aarch64 : x86_64,
	       arch->link ? sizeof(aarch64) : sizeof(x86_64));
	mock_v8_enter(&mock, thread.warm, 0, pc);
	mock_v8_sample(&mock, &sample);
	assert_null(sample.stack.frames[0].frameless.code);
	assert_int_equal(sample.stack.frames[0].place.offset, pc - thread.baseline_code);
}

static void code_is_classed_by_its_kind_and_its_mapping(void **state)
{
	uint64_t regexp = mock_v8_code(&mock, (struct mock_v8_code){ .kind = V8_REGEXP });
	uint64_t stub = mock_v8_code(&mock, (struct mock_v8_code){ .kind = V8_STUB });

	mock_v8_enter_stub(&mock, EXIT_FRAME, regexp + 8);
	mock_v8_enter_stub(&mock, EXIT_FRAME, stub + 8);
	mock_v8_enter_stub(&mock, MOCK_V8_WASM_FRAME, MOCK_V8_OTHER_CODE + 8);
	mock_v8_enter_stub(&mock, EXIT_FRAME, BUILTIN);
	check_frames("builtin wasm builtin regexp script:hot@64 " THREADS_CALLERS);
}

static void only_a_mapping_of_the_builtins_size_is_their_copy(void **state)
{
	mock_v8_call(&mock, BUILTIN);
	mock.runtime.recipe.v8.builtins_bytes += 64 << 10;
	check_frames("builtin:hot@64 " THREADS_CALLERS);
	mock.runtime.recipe.v8.builtins_bytes += 256 << 10;
	mock_v8_sample(&mock, &sample);
	/* JavaScript calls no other code outside the heap. */
	assert_int_equal(sample.stack.frames[0].class, V8_CLASS_WASM);
}

static void webassembly_may_have_a_mapping_of_that_size(void **state)
{
	mock_v8_enter_stub(&mock, MOCK_V8_WASM_FRAME, BUILTIN);
	check_frames("wasm script:hot@64 " THREADS_CALLERS);
}

static void a_regular_expression_is_known_by_its_frame_too(void **state)
{
	mock_v8_enter_stub(&mock, MOCK_V8_REGEXP_FRAME, MOCK_V8_OTHER_CODE);
	mock_v8_sample(&mock, &sample);
	assert_int_equal(sample.stack.frames[0].class,
			 version == 10 ? V8_CLASS_OTHER : V8_CLASS_REGEXP);
}

static void the_interpreters_registers_are_newer_than_its_frame(void **state)
{
	uint64_t *bytecode = &mock.other_registers[arch->link ? 20 : 12];

	mock_v8_enter(&mock, thread.tiny, 0, BUILTIN);
	mock.other_registers[arch->link ? 19 : 9] = layout->bytecode_bytes - 1 + 2;
	*bytecode = mock_v8_get(&mock, thread.tiny, 8);
	check_frames("builtin:tiny+2 script:@64 " THREADS_CALLERS);
	*bytecode = JUNK;
	check_frames("builtin:tiny+0 script:@64 " THREADS_CALLERS);
}

static void an_operand_that_looks_like_a_header_is_passed(void **state)
{
	uint64_t header = thread.baseline_code - layout->header_bytes;

	mock_v8_set(&mock, thread.baseline_code + 1, 32, MOCK_V8_OBJECTS);
	check_entries(THREADS_ENTRIES);
	assert_int_equal(sample.stack.entries[3].function_address, header);
}

/* The collector updates the return addresses and the links to the code at different times. */
static void code_is_found_while_it_moves(void **state)
{
	uint64_t header = thread.baseline_code - layout->header_bytes + 1;
	uint64_t copy = mock_v8_code(&mock, (struct mock_v8_code){ .kind = V8_STUB }) -
			layout->header_bytes + 1;

	memcpy(mock_v8_bytes(&mock, copy - 1), mock_v8_bytes(&mock, header - 1),
	       layout->header_bytes);
	mock_v8_set(&mock, header, 0, copy - 1);
	check_frames("script:hot@64 " THREADS_CALLERS);
	mock_v8_set(&mock, mock.fp + 1, 8, copy - 1 + layout->header_bytes + 60);
	check_frames("script:hot@64 " THREADS_CALLERS);
}

/* Calls C++ that uses FP for data. Returns the FP of the frame through which it left V8. */
static uint64_t leave_for_cpp(void)
{
	mock_v8_enter_stub(&mock, EXIT_FRAME, BUILTIN);

	uint64_t exit_fp = mock.fp;
	mock_v8_call(&mock, CPP_CODE);
	for (int i = 0; i < 700; i++)
		mock_v8_push(&mock, i % 3 ? JUNK : mock.sp + 64);
	mock.fp = JUNK;
	return exit_fp;
}

static void the_stack_is_searched_when_fp_is_junk(void **state)
{
	leave_for_cpp();
	check_entries(THREADS_ENTRIES);
}

static void the_stack_is_searched_when_fp_leads_nowhere(void **state)
{
	leave_for_cpp();
	mock.fp = mock.sp + 64;
	check_entries(THREADS_ENTRIES);
}

static void the_search_passes_a_dead_frame(void **state)
{
	leave_for_cpp();
	mock.fp = mock.sp + 8;
	mock_v8_enter(&mock, thread.tiny, 0, CPP_CODE);
	mock.fp = JUNK;
	check_entries(THREADS_ENTRIES);
}

static void cpp_between_two_calls_is_skipped(void **state)
{
	mock_v8_enter_from_cpp(&mock, leave_for_cpp(), BUILTIN);
	mock_v8_enter(&mock, thread.tiny, 0, BUILTIN);
	check_entries("tiny turbofan warm baseline main ");
}

static void a_chain_that_loops_ends(void **state)
{
	mock_v8_set(&mock, mock.fp + 1, 0, mock.fp);
	mock_v8_sample(&mock, &sample);
	assert_int_equal(sample.unwound.verdict, VERDICT_INCOMPLETE);
	assert_in_range(sample.unwound.count, 1, 2);
	assert_in_range(mock.reads, 1, 200);
}

/* The chain alone would lead past the interpreted function as if it were a builtin. */
static void the_unwinder_stops_where_a_frames_slots_were_not_copied(void **state)
{
	mock_v8_enter(&mock, thread.tiny, 0, BUILTIN);
	mock.drops_stack_bytes = true;
	check_frames("builtin ");
	assert_int_equal(sample.unwound.stop, STOP_NOT_CAPTURED);
}

static void objects_are_followed_while_they_move(void **state)
{
	uint64_t copy = mock_v8_move(&mock, thread.main, 72);

	mock_v8_move(&mock, thread.script, 72);
	mock_v8_move(&mock, mock_v8_get(&mock, copy, layout->function_name), 128);
	check_entries(THREADS_ENTRIES);
	assert_int_equal(sample.stack.entries[4].function_address, copy - 1);
}

static void an_object_that_is_forwarded_to_itself_is_left_out(void **state)
{
	mock_v8_set(&mock, thread.main, 0, thread.main - 1);
	check_entries("hot turbofan warm baseline ");
}

static uint64_t key_of_entry(size_t index)
{
	mock_v8_sample(&mock, &sample);
	assert_true(index < sample.stack.entry_count);
	return sample.stack.entries[index].key;
}

static void a_function_at_a_used_address_has_a_new_key(void **state)
{
	uint64_t first = key_of_entry(0);

	assert_int_equal(key_of_entry(0), first);
	mock_v8_set(&mock, thread.hot, layout->function_number, 1000);

	uint64_t second = key_of_entry(0);
	assert_int_not_equal(second, first);

	/* V8 10 numbers the functions of each script afresh, and a script's address is reused too.
	 */
	mock_v8_set(&mock, thread.script, 64, 1000ULL << 32);
	assert_int_equal(key_of_entry(0) != second, version == 10);
}

static void code_at_a_used_address_has_a_new_key(void **state)
{
	uint64_t header = thread.optimized_code - layout->header_bytes + 1;
	uint64_t code = version == 10 ? header : mock_v8_get(&mock, header, 8);
	uint64_t first = key_of_entry(1);

	mock_v8_set(&mock, mock_v8_get(&mock, code, layout->code_data), layout->optimized_number,
		    1000ULL << 32);
	assert_int_not_equal(key_of_entry(1), first);
}

/* Each of these PCs is far from any header, and so costs a long search. */
static void sample_costly_frames(void)
{
	for (int i = 0; i < 400; i++)
		mock_v8_enter_stub(&mock, EXIT_FRAME, MOCK_V8_END - 8);
	mock_v8_sample(&mock, &sample);
}

static void reads_are_limited(void **state)
{
	sample_costly_frames();
	assert_in_range(mock.reads, MAX_READS - 100, MAX_READS + 1);
}

static void a_walk_that_runs_out_of_reads_is_not_whole(void **state)
{
	sample_costly_frames();
	assert_int_not_equal(sample.head->ending, WALK_IS_WHOLE);
	assert_int_equal(sample.unwound.stop, STOP_RUNTIME);
}

#define TEST(name) cmocka_unit_test_setup(name, set_up)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(each_tier_is_found),
		TEST(an_optimized_caller_needs_no_function),
		TEST(a_call_may_be_the_last_instruction),
		TEST(a_frameless_builtin_keeps_its_callers_place),
		TEST(a_recursive_call_has_no_frame_at_first),
		TEST(code_that_cpp_has_just_called_is_kept),
		TEST(what_follows_the_code_is_not_taken_for_a_prologue),
		TEST(code_is_classed_by_its_kind_and_its_mapping),
		TEST(only_a_mapping_of_the_builtins_size_is_their_copy),
		TEST(webassembly_may_have_a_mapping_of_that_size),
		TEST(a_regular_expression_is_known_by_its_frame_too),
		TEST(the_interpreters_registers_are_newer_than_its_frame),
		TEST(an_operand_that_looks_like_a_header_is_passed),
		TEST(code_is_found_while_it_moves),
		TEST(the_stack_is_searched_when_fp_is_junk),
		TEST(the_stack_is_searched_when_fp_leads_nowhere),
		TEST(the_search_passes_a_dead_frame),
		TEST(cpp_between_two_calls_is_skipped),
		TEST(a_chain_that_loops_ends),
		TEST(the_unwinder_stops_where_a_frames_slots_were_not_copied),
		TEST(objects_are_followed_while_they_move),
		TEST(an_object_that_is_forwarded_to_itself_is_left_out),
		TEST(a_function_at_a_used_address_has_a_new_key),
		TEST(code_at_a_used_address_has_a_new_key),
		TEST(reads_are_limited),
		TEST(a_walk_that_runs_out_of_reads_is_not_whole),
	};
	int failures = 0;

	for (unsigned i = 0; i < 4; i++) {
		version = i % 2 ? 14 : 10;
		arch = i / 2 ? &arch_aarch64 : &arch_x86_64;
		failures += RUN_TESTS(tests);
	}
	return failures;
}

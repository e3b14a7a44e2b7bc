/* JVMs that are made to keep the reader busy. */
#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/unit/support/mock_jvm.h"
#include "tests/unit/support/unit.h"
#include "unwinders/x86/x86_64.h"

enum {
	WORD = sizeof(uint64_t),
	FRAME_WORDS = 2,
	CALL_BYTES = 2,
	STACK = 0x100000,
	SCOPE_BYTES = 4,
	MAX_REQUESTS = 10000, /* The opener would take 0.2 s for them. */
};

static struct mock_jvm mock;
static struct mock_image *const image = &mock.image;
static uint8_t calls[2 * UNWIND_MAX_FRAMES * CALL_BYTES];

static int make_jvm(void **state)
{
	jvm_clear(&mock.jvm);
	mock_image_init(image, 17, EM_X86_64);
	mock_jvm_init(&mock);
	for (size_t i = 0; i < sizeof(calls); i += CALL_BYTES) {
		calls[i] = 0xff; /* call *%rax */
		calls[i + 1] = 0xd0;
	}
	return 0;
}

/* Each frame's PC is `stride` after that of the last. */
static void sample_deep_stack(uint64_t pc, uint64_t stride)
{
	static uint64_t words[UNWIND_MAX_FRAMES * FRAME_WORDS];
	struct snapshot snapshot = { .arch = &arch_x86_64,
				     .stack = { STACK, sizeof(words), (void *)words, NULL },
				     .in_system_call = true };

	registers_set(&snapshot.registers, arch_x86_64.pc, pc);
	registers_set(&snapshot.registers, arch_x86_64.sp, STACK);
	for (size_t i = FRAME_WORDS - 1; i < ARRAY_LEN(words); i += FRAME_WORDS)
		words[i] = pc += stride;
	assert_int_equal(mock_jvm_sample(&mock, &snapshot, clock_ns(CLOCK_MONOTONIC)), 0);
}

static void new_sites_with_the_longest_follow_are_found_a_few_at_a_time(void **state)
{
	struct mock_blob blob = { "calls", calls, sizeof(calls),
				  .frame_bytes = FRAME_WORDS * WORD };
	uint64_t pc = mock_add_blob(image, blob) + CALL_BYTES;

	sample_deep_stack(pc, CALL_BYTES);

	size_t first_count = mock.unwound.count;
	assert_in_range(first_count, 100, UNWIND_MAX_FRAMES / 2);
	sample_deep_stack(pc, CALL_BYTES);
	assert_true(mock.unwound.count > first_count);
}

/* Returns the safepoint of an nmethod at which the method is inlined into itself many times. */
static uint64_t add_inlined_calls(uint64_t method, size_t depth)
{
	uint8_t scopes[(MAX_INLINED_CALLS + 1) * SCOPE_BYTES] = { 0 };
	const uint8_t code[] = { 0xff, 0xd0, 0xf4 };
	uint64_t pc = mock_add_blob(image, (struct mock_blob){ "nmethod", code, sizeof(code),
							       FRAME_WORDS * WORD, method,
							       .safepoint = CALL_BYTES });
	uint64_t time_ns = clock_ns(CLOCK_MONOTONIC);

	/* The first scope, at offset 1, is the innermost. */
	for (size_t i = 0, next = 1; i < depth; i++) {
		uint8_t *scope = scopes + next;
		size_t inliner = i + 1 < depth ? next + SCOPE_BYTES : 0;
		bool is_long = inliner >= 192;

		*scope++ = is_long ? 192 + inliner % 64 : inliner;
		if (is_long)
			*scope++ = (inliner - 192) / 64;
		*scope = 1;
		next += SCOPE_BYTES;
	}
	assert_int_equal(jvm_catch_up(&mock.jvm, time_ns), 0);
	code_cache_find(&mock.jvm.code, pc, time_ns)->scopes =
		(struct memory_piece){ mock_add_bytes(image, scopes, sizeof(scopes)),
				       sizeof(scopes) };
	mock_jvm_forget_pages(&mock);
	return pc + CALL_BYTES;
}

static void inlined_calls_count_towards_the_depth(void **state)
{
	uint64_t method = mock_add_method(image, (struct mock_method){ "A", .name = "f" });

	sample_deep_stack(add_inlined_calls(method, MAX_INLINED_CALLS), 0);
	assert_int_equal(jvm_frame_call_count(&mock.stack.frames[0]), MAX_INLINED_CALLS);
	assert_int_equal(mock.unwound.stop, STOP_TOO_DEEP);
	assert_true(mock.unwound.count * MAX_INLINED_CALLS <= 2UL * UNWIND_MAX_FRAMES);
}

/* A method that fails only after its lines have been read is not remembered. */
static void the_lines_of_a_broken_method_are_not_read_for_every_frame(void **state)
{
	static uint8_t lines[16000];

	memset(lines, 1, sizeof(lines));

	uint64_t method = mock_add_method(
		image, (struct mock_method){ "", "f", NULL, lines, .line_bytes = sizeof(lines) });
	sample_deep_stack(add_inlined_calls(method, 1), 0);
	assert_int_equal(mock.unwound.count, UNWIND_MAX_FRAMES);
	assert_true(mock.jvm.memory.effort_left == 0);
}

static void pages_that_push_each_other_out_do_not_make_endless_requests(void **state)
{
	uint64_t method = mock_add_method(image, (struct mock_method){ "A", .name = "f" });
	uint64_t pc = add_inlined_calls(method, 2);

	mock_set(image, method, "Method::_constMethod", MOCK_BASE + MOCK_BYTES - JVM_PAGE_BYTES);
	mock.before_request = mock_jvm_forget_pages;
	sample_deep_stack(pc, 0);
	assert_in_range(mock.request_count, 1000, MAX_REQUESTS);
}

static void tables_that_are_never_ready_are_seldom_read(void **state)
{
	const size_t batches = 2000;
	size_t tries = 0;

	mock_set(image, 0, "StubRoutines::_call_stub_return_address", 0);
	for (size_t i = 0; i < batches; i++) {
		size_t requests = mock.request_count;

		assert_int_equal(jvm_catch_up(&mock.jvm, clock_ns(CLOCK_MONOTONIC)), -EAGAIN);
		tries += mock.request_count > requests;
	}
	assert_in_range(tries, 2, batches / 20);

	mock_add_thread(image);
	alarm(60);
	while (jvm_catch_up(&mock.jvm, clock_ns(CLOCK_MONOTONIC)) == -EAGAIN)
		usleep(1000);
	assert_int_equal(mock.jvm.state, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(new_sites_with_the_longest_follow_are_found_a_few_at_a_time,
				       make_jvm),
		cmocka_unit_test_setup(inlined_calls_count_towards_the_depth, make_jvm),
		cmocka_unit_test_setup(the_lines_of_a_broken_method_are_not_read_for_every_frame,
				       make_jvm),
		cmocka_unit_test_setup(pages_that_push_each_other_out_do_not_make_endless_requests,
				       make_jvm),
		cmocka_unit_test_setup(tables_that_are_never_ready_are_seldom_read, make_jvm),
	};

	return RUN_TESTS(tests);
}

/* The worker's store of functions, with a stand-in for the opener. */
#include <errno.h>
#include <sys/mman.h>

#include "daemon/host/sample_record.h"
#include "daemon/pipeline/language/functions.h"
#include "runtimes/function.h"
#include "tests/unit/support/unit.h"

enum {
	MAX_BYTES = 64 << 10
};

struct description {
	struct runtime_function head;
	char pieces[PIECE_LINES][PIECE_STRIDE];
};

static struct profile profile;
static struct locations locations;
static struct language_functions functions;
static struct function_wishes wishes;
/* What the process has at the function's address by now; nothing if its key is 0. */
static struct description in_process;
static unsigned late_reads;
static bool is_opener_busy;

static struct description describe(uint64_t key, const char *name)
{
	struct description out = { { key,
				     ~key,
				     RUNTIME_PYTHON,
				     11,
				     1,
				     { { strlen(name), 1, false }, { 4, 1, false } } },
				   { "", "a.py" } };

	snprintf(out.pieces[PIECE_NAME], PIECE_STRIDE, "%s", name);
	return out;
}

static int open_function(void *context, const struct task_ref *task,
			 const struct function_request *request)
{
	static struct sample_record record;

	late_reads++;
	if (is_opener_busy)
		return -EAGAIN;
	if (!in_process.head.key)
		return -ENOENT;

	int fd = memfd_create("function", 0);
	record.sample = (struct sample){ 0 };
	record_add_section(&record, SECTION_FUNCTION, &in_process, sizeof(in_process), 0);
	assert_int_equal(write(fd, &record, record_size(&record)), record_size(&record));
	return fd;
}

static void send_function(uint64_t key, const char *name)
{
	struct description description = describe(key, name);

	language_functions_add(&functions, &description, sizeof(description));
}

static const char *name_of(uint64_t key)
{
	struct function_source source = { &(struct task_ref){ 0 }, &(struct sample_runtime){ 0 },
					  "python" };
	bool is_unknown = false;
	uint32_t location = language_functions_locate(
		&functions, &source, (struct runtime_frame){ key, .function_address = 8 },
		&is_unknown);
	uint32_t frame = profile_location(&profile, location)->frame;
	const char *name = profile_string(&profile, profile_frame(&profile, frame)->name);

	assert_int_equal(is_unknown, strcmp(name, "[unknown]") == 0);
	return name;
}

static void a_function_that_was_sent_needs_no_read(void **state)
{
	late_reads = 0;
	send_function(1, "sent");
	assert_string_equal(name_of(1), "sent (a.py)");
	assert_int_equal(late_reads, 0);
}

static void a_late_read_counts_with_either_of_its_keys(void **state)
{
	in_process = describe(2, "late");
	assert_string_equal(name_of(2), "late (a.py)");
	assert_string_equal(name_of(~UINT64_C(2)), "late (a.py)");
}

static void the_next_function_at_an_address_lends_no_name(void **state)
{
	late_reads = 0;
	in_process = describe(4, "successor");
	assert_string_equal(name_of(3), "[unknown]");
	assert_string_equal(name_of(3), "[unknown]");
	assert_int_equal(late_reads, 1);

	send_function(3, "sent_after_all");
	assert_string_equal(name_of(3), "sent_after_all (a.py)");
}

static void a_busy_opener_is_asked_again(void **state)
{
	in_process = describe(5, "later");
	is_opener_busy = true;
	assert_string_equal(name_of(5), "[unknown]");
	is_opener_busy = false;
	assert_string_equal(name_of(5), "later (a.py)");
}

static void the_oldest_are_forgotten_and_bpf_is_told(void **state)
{
	uint64_t key = 1000;

	in_process.head.key = 0;
	while (wishes.epoch < 1)
		send_function(key++, "many");
	assert_string_equal(name_of(1000), "many (a.py)");
	while (wishes.epoch < 2)
		send_function(key++, "many");
	assert_string_equal(name_of(1001), "[unknown]");
	assert_true((key - 1000) * sizeof(struct runtime_function) < MAX_BYTES);
}

/* It asks for no location, since a recent one would be found without the function. */
static bool is_known(uint64_t key)
{
	struct function_source source = { &(struct task_ref){ 0 }, &(struct sample_runtime){ 0 },
					  "python" };
	struct runtime_frame frame = { key, .function_address = 8 };

	return language_functions_find(&functions, &source, &frame)->runtime;
}

static void with_time_only_those_in_use_stay(void **state)
{
	uint32_t epoch = wishes.epoch;

	language_functions_age(&functions, 0);
	assert_int_equal(wishes.epoch, epoch); /* The last test has just made them age. */
	send_function(10, "sampled");
	send_function(11, "described");
	send_function(12, "exited");
	language_functions_age(&functions, MAX_BYTES * 2);
	assert_int_equal(wishes.epoch, epoch);

	language_functions_age(&functions, 0);
	assert_true(is_known(10));
	send_function(11, "described");
	language_functions_age(&functions, 0);
	assert_int_equal(wishes.epoch, epoch + 2);
	assert_string_equal(name_of(10), "sampled (a.py)");
	assert_string_equal(name_of(11), "described (a.py)");
	assert_false(is_known(12));
}

static void locations_are_forgotten_even_when_no_function_is_left(void **state)
{
	language_functions_age(&functions, 0);
	language_functions_age(&functions, 0);
	assert_int_equal(functions.young.count + functions.old.count, 0);
	language_functions_forget_locations(&functions);
	assert_string_equal(name_of(10), "[unknown]");
}

int main(void)
{
	static const struct target_access access = { .open_function = open_function };
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_function_that_was_sent_needs_no_read),
		cmocka_unit_test(a_late_read_counts_with_either_of_its_keys),
		cmocka_unit_test(the_next_function_at_an_address_lends_no_name),
		cmocka_unit_test(a_busy_opener_is_asked_again),
		cmocka_unit_test(the_oldest_are_forgotten_and_bpf_is_told),
		cmocka_unit_test(with_time_only_those_in_use_stay),
		cmocka_unit_test(locations_are_forgotten_even_when_no_function_is_left),
	};

	profile_init(&profile);
	locations_init(&locations, &profile);
	functions.locations = &locations;
	functions.access = &access;
	functions.max_bytes = MAX_BYTES;
	functions.wishes = &wishes;
	return RUN_TESTS(tests);
}

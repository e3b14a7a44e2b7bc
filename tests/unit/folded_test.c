#include <errno.h>
#include <zstd.h>

#include "base/scoped.h"
#include "binary/elf_file.h"
#include "output/format.h"
#include "output/language_view.h"
#include "tests/unit/support/random.h"
#include "tests/unit/support/unit.h"

static uint32_t push_frame(struct profile *profile, uint32_t stack, struct profile_frame frame)
{
	struct profile_location location = { .frame = profile_add_frame(profile, frame) };

	return profile_add_stack(profile, stack, profile_add_location(profile, location));
}

static uint32_t push_name(struct profile *profile, uint32_t stack, const char *name,
			  enum frame_kind kind)
{
	struct profile_frame frame = { .name = profile_add_string(profile, name), .kind = kind };

	return push_frame(profile, stack, frame);
}

static void count(struct profile *profile, const char *process, const char *thread, uint32_t stack,
		  uint64_t samples)
{
	struct profile_task task = {
		.labels = { [LABEL_PROCESS] = profile_add_string(profile, process),
			    [LABEL_THREAD] = profile_add_string(profile, thread) }
	};
	struct profile_key key = { .task = profile_add_task(profile, task), .stack = stack };

	assert_true(
		profile_count(profile, key, (struct profile_value){ .of[COLUMN_COUNT] = samples }));
}

static struct blob write_as(const char *path, const struct profile *profile, struct view view)
{
	char *text = NULL;
	size_t size = 0;
	FILE *stream = open_memstream(&text, &size);
	struct encoding encoding;

	assert_int_equal(encoding_choose(path, NULL, &encoding, NULL), 0);
	assert_int_equal(encoding_write(&encoding,
					&(struct report){ .profile = profile, .view = &view },
					stream),
			 0);
	fclose(stream);
	return (struct blob){ (uint8_t *)text, size };
}

static void assert_folds_to(struct profile *profile, struct view view, const char *want)
{
	SCOPED(blob) struct blob text = write_as("a.folded", profile, view);

	profile_deinit(profile);
	assert_string_equal((char *)text.data, want);
}

static const struct name_case {
	const char *name;
	const char *given;
	const char *folded;
} names[] = {
	{ "semicolon", "a;b", "a:b;a:b 3\n" },
	{ "newline", "a\nb c", "a?b c;a?b c 3\n" },
	{ "trailing number", "worker 12", "worker_12;worker_12 3\n" },
	{ "trailing fraction", "v 1.5", "v_1.5;v_1.5 3\n" },
	{ "trailing spaces", "a  ", "a__;a__ 3\n" },
	{ "leading space", " a", "_a;_a 3\n" },
	{ "leading space and a number", " 7", "_7;_7 3\n" },
	{ "comment sign", "#a", "_a;_a 3\n" },
	{ "empty", "", "[unnamed];[unnamed] 3\n" },
	{ "half a character", "a\xc3", "a?;a? 3\n" },
	{ "poses as the kernel", "a_[k]", "a-[k];a-[k] 3\n" },
};

static void check_name(void **state)
{
	const struct name_case *want = *state;
	struct profile profile;

	profile_init(&profile);
	count(&profile, want->given, "", push_name(&profile, 0, want->given, FRAME_NATIVE), 3);
	assert_folds_to(&profile, (struct view){ 0 }, want->folded);
}

static const struct view_case {
	const char *name;
	struct view view;
	const char *folded;
} views[] = {
	{ "plain", { 0 }, "p 8\np;main;f_[i] 3\np;main;f_[i];read_[k] 4\np;run_[j] 16\n" },
	{ "threads",
	  { .threads = true },
	  "p;t1 8\np;t1;main;f_[i] 1\np;t1;main;f_[i];read_[k] 4\np;t2;main;f_[i] 2\n"
	  "p;t2;run_[j] 16\n" },
	{ "no kernel", { .no_kernel = true }, "p 8\np;main;f_[i] 7\np;run_[j] 16\n" },
	{ "lines",
	  { .lines = true, .no_kernel = true },
	  "p 8\np;main (a.c:5);f (a.c:9)_[i] 7\np;run_[j] 16\n" },
};

static void check_view(void **state)
{
	const struct view_case *want = *state;
	struct profile profile;

	profile_init(&profile);
	uint32_t file = profile_add_string(&profile, "/src/a.c");
	struct profile_frame outer = { profile_add_string(&profile, "main"), file, .line = 5 };
	struct profile_frame inner = { profile_add_string(&profile, "f"), file, 9, FRAME_INLINED,
				       .outer = profile_add_frame(&profile, outer) };
	uint32_t stack = push_frame(&profile, 0, inner);

	count(&profile, "p", "t1", stack, 1);
	count(&profile, "p", "t2", stack, 2);
	count(&profile, "p", "t1", push_name(&profile, stack, "read", FRAME_KERNEL), 4);
	count(&profile, "p", "t1", 0, 8);
	count(&profile, "p", "t2", push_name(&profile, 0, "run", FRAME_JIT), 16);
	assert_folds_to(&profile, want->view, want->folded);
}

static const struct line_case {
	const char *name;
	const char *function;
	enum frame_kind kind;
	uint32_t line;
	const char *folded;
} lines[] = {
	{ "a script's line", "f (a.py)", FRAME_LANGUAGE, 7, "p;f (a.py:7)_[j] 1\n" },
	{ "a line that is not known", "f (a.py)", FRAME_LANGUAGE, 0, "p;f (a.py)_[j] 1\n" },
	{ "a name without the file", "[unknown]", FRAME_LANGUAGE, 7,
	  "p;[unknown] (a.py:7)_[j] 1\n" },
	{ "an estimate", "A.f", FRAME_ESTIMATE, 7, "p;A.f (a.py:~7)_[j] 1\n" },
	{ "an estimate with no line", "A.f", FRAME_ESTIMATE, 0, "p;A.f_[j] 1\n" },
	{ "an estimate named by its file", "f (a.py)", FRAME_ESTIMATE, 7, "p;f (a.py:~7)_[j] 1\n" },
	{ "JIT code with parameters", "f(int)", FRAME_JIT, 7, "p;f(int) (a.py:7)_[j] 1\n" },
	{ "a native name like a script's", "f (a.py)", FRAME_NATIVE, 7, "p;f (a.py) (a.py:7) 1\n" },
};

static void check_line(void **state)
{
	const struct line_case *want = *state;
	struct profile profile;

	profile_init(&profile);
	struct profile_frame frame = { .name = profile_add_string(&profile, want->function),
				       .file = profile_add_string(&profile, "/srv/a.py"),
				       .line = want->line,
				       .kind = want->kind };

	count(&profile, "p", "", push_frame(&profile, 0, frame), 1);
	assert_folds_to(&profile, (struct view){ .lines = true }, want->folded);
}

/* pprof has an inlined call in the location of its caller, which may be a language's frame. */
static void language_view_splits_a_location(void **state)
{
	struct view view = { .language_only = true };
	struct profile profile;
	uint64_t changed;

	profile_init(&profile);
	struct profile_frame outer = { profile_add_string(&profile, "run"), .kind = FRAME_JIT };
	struct profile_frame inner = { profile_add_string(&profile, "f"), .kind = FRAME_INLINED,
				       .outer = profile_add_frame(&profile, outer) };
	uint32_t root = push_name(&profile, 0, "main", FRAME_NATIVE);

	count(&profile, "p", "", push_frame(&profile, root, inner), 1);
	count(&profile, "p", "", root, 2);
	count(&profile, "p", "", 0, 4);
	assert_true(profile_keep_language(&profile, &view, &changed));
	assert_int_equal(changed, 1);
	assert_folds_to(&profile, view, "p 4\np;main 2\np;run_[j] 1\n");
}

/* Names that start one another, with bytes on both sides of ' ' and ';'. Returns the samples. */
static uint64_t fill_at_random(struct profile *profile)
{
	static const char *const pool[] = { "f",  "f.cold", "f g", "f 1x", "f 1", "f;",
					    "f:", "f<",	    "fé",  "f!",   "F" };
	uint64_t seed = 1, total = 0;

	profile_init(profile);
	for (int i = 0; i < 20000; i++) {
		uint64_t samples = 1 + random_below(&seed, 30);
		uint32_t stack = 0;

		for (uint64_t depth = random_below(&seed, 8); depth > 0; depth--)
			stack = push_name(profile, stack,
					  pool[random_below(&seed, ARRAY_LEN(pool))], FRAME_NATIVE);
		count(profile, pool[random_below(&seed, 3)], "", stack, samples);
		total += samples;
	}
	return total;
}

static void lines_are_sorted_and_unique_and_add_up(void **state)
{
	struct profile profile;
	uint64_t total = fill_at_random(&profile);
	SCOPED(blob) struct blob text = write_as("-", &profile, (struct view){ 0 });
	struct intern_table stacks = { 0 };
	char *rest = (char *)text.data;

	for (char *previous = "", *line; *(line = strsep(&rest, "\n")); previous = line) {
		char *space = strrchr(line, ' ');
		SCOPED(heap) char *stack = strndup(line, space - line);

		assert_true(strcmp(previous, line) < 0);
		assert_int_equal(intern_find(&stacks, stack), 0);
		intern_add(&stacks, stack);
		total -= strtoull(space, NULL, 10);
	}
	assert_int_equal(total, 0);
	intern_deinit(&stacks);
	profile_deinit(&profile);
}

static void zstd_holds_the_same_text(void **state)
{
	struct profile profile;

	fill_at_random(&profile);
	SCOPED(blob) struct blob text = write_as("a.folded", &profile, (struct view){ 0 });
	SCOPED(blob) struct blob packed = write_as("a.folded.zst", &profile, (struct view){ 0 });
	SCOPED(heap) char *unpacked = malloc(text.size);

	assert_int_equal(ZSTD_decompress(unpacked, text.size, packed.data, packed.size), text.size);
	assert_memory_equal(unpacked, text.data, text.size);
	profile_deinit(&profile);
}

static void a_full_disk_is_reported(void **state)
{
	SCOPED(stream) FILE *stream = fopen("/dev/full", "we");
	struct encoding encoding;
	struct profile profile;

	fill_at_random(&profile);
	assert_int_equal(encoding_choose("a.zst", NULL, &encoding, NULL), 0);
	assert_int_equal(
		encoding_write(&encoding,
			       &(struct report){ .profile = &profile, .view = &(struct view){ 0 } },
			       stream),
		-ENOSPC);
	profile_deinit(&profile);
}

static void a_deep_stack_is_one_line(void **state)
{
	SCOPED(heap) char *want = repeat_text("p", ";f", 100000, " 1\n");
	struct profile profile;
	uint32_t stack = 0;

	profile_init(&profile);
	for (int i = 0; i < 100000; i++)
		stack = push_name(&profile, stack, "f", FRAME_NATIVE);
	count(&profile, "p", "", stack, 1);
	assert_folds_to(&profile, (struct view){ 0 }, want);
}

static void no_samples_give_no_lines(void **state)
{
	struct profile profile;

	profile_init(&profile);
	assert_folds_to(&profile, (struct view){ 0 }, "");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lines_are_sorted_and_unique_and_add_up),
		cmocka_unit_test(zstd_holds_the_same_text),
		cmocka_unit_test(a_full_disk_is_reported),
		cmocka_unit_test(a_deep_stack_is_one_line),
		cmocka_unit_test(no_samples_give_no_lines),
		cmocka_unit_test(language_view_splits_a_location),
	};
	return RUN_TABLE(names, check_name) + RUN_TABLE(views, check_view) +
	       RUN_TABLE(lines, check_line) + RUN_TESTS(tests);
}

/* An idle image may lend its tables only to the very files that they were read from. */
#include "daemon/pipeline/idle_images.h"

#include <fcntl.h>

#include "tests/unit/support/files.h"
#include "tests/unit/support/unit.h"
#include "unwinders/rule_cache.h"

enum {
	KEY = 7,
	MAX_BYTES = 1 << 20,
};

static int copy_of_fixture(void)
{
	SCOPED(blob) struct blob bytes = file_contents(fixture_path("frames"));

	return file_holding(bytes.data, bytes.size);
}

/* Returns NULL for no descriptor. */
static struct elf_file *open_again(int fd)
{
	struct elf_file *file = NULL;

	if (fd >= 0)
		assert_int_equal(elf_file_open(dup(fd), &file, NULL), 0);
	return file;
}

static struct image *image_of(int fd, int debug_fd, uint64_t key)
{
	struct debug_files debug = { .main = open_again(debug_fd) };
	struct image *image = image_new(binary_new(open_again(fd), debug), "frames", PREFER_AUTO);

	image->key = image->last_used_ns = key;
	return image;
}

static struct image *take(struct idle_images *idle, int fd, int debug_fd, uint64_t key)
{
	struct elf_file *file = open_again(fd), *debug = open_again(debug_fd);
	struct image *image =
		idle_images_take(idle, key, file, (struct debug_files){ .main = debug });

	if (!image) {
		elf_file_free(file);
		elf_file_free(debug);
	}
	return image;
}

static void assert_readable(struct image *image)
{
	uint64_t elf_vaddr = label_address(image->binary, "in_frameless");
	struct unwind_rule rule;
	char name[NAME_SIZE];

	assert_true(symbolizer_function(image->symbolizer, elf_vaddr, name));
	assert_string_equal(name, "frameless");
	assert_true(unwind_table_rule(image->table, elf_vaddr, true, &rule));
	assert_int_equal(rule.cfa_offset, 16);
}

enum change {
	SAME,
	REPLACED,
	REWRITTEN,
	ADDED,
	REMOVED,
};

static const struct change_case {
	const char *name;
	enum change of_binary;
	enum change of_debug_file;
} change_cases[] = {
	{ "nothing has changed", .of_binary = SAME },
	{ "the binary is another file", .of_binary = REPLACED },
	{ "the binary was rewritten", .of_binary = REWRITTEN },
	{ "the debug file is another file", .of_debug_file = REPLACED },
	{ "the debug file was rewritten", .of_debug_file = REWRITTEN },
	{ "a debug file was installed", .of_debug_file = ADDED },
	{ "the debug file was removed", .of_debug_file = REMOVED },
};

static void apply(enum change change, int *fd)
{
	if (change == REWRITTEN)
		assert_int_equal(futimens(*fd, (struct timespec[]){ { 1, 0 }, { 1, 0 } }), 0);
	if (change == SAME || change == REWRITTEN)
		return;

	SCOPED(fd) int former = *fd;
	*fd = change == REMOVED ? -1 : copy_of_fixture();
}

static void check_change(void **state)
{
	const struct change_case *row = *state;
	struct idle_images idle = { .max_bytes = MAX_BYTES };
	SCOPED(fd) int fd = copy_of_fixture();
	SCOPED(fd) int debug_fd = row->of_debug_file == ADDED ? -1 : copy_of_fixture();
	struct image *image = image_of(fd, debug_fd, KEY);
	int held[] = { image->binary->file->fd, debug_fd < 0 ? -1 : image->binary->debug.main->fd };

	idle_images_add(&idle, image);
	for (size_t i = 0; i < ARRAY_LEN(held); i++)
		assert_int_equal(fcntl(held[i], F_GETFD), -1);
	apply(row->of_binary, &fd);
	apply(row->of_debug_file, &debug_fd);

	SCOPED(image) struct image *taken = take(&idle, fd, debug_fd, KEY);
	assert_ptr_equal(taken, row->of_binary || row->of_debug_file ? NULL : image);
	if (taken)
		assert_readable(taken);
	assert_int_equal(idle.bytes, 0);
	idle_images_clear(&idle);
}

static void the_least_recent_make_room_and_all_expire(void **state)
{
	SCOPED(fd) int fd = copy_of_fixture();
	SCOPED(image) struct image *model = image_of(fd, -1, KEY);
	struct idle_images idle = { .max_bytes = 2 * image_memory(model) };

	idle_images_add(&idle, image_of(fd, -1, 2));
	idle_images_add(&idle, image_of(fd, -1, 1));
	idle_images_add(&idle, image_of(fd, -1, 3));
	assert_null(take(&idle, fd, -1, 1));
	idle_images_sweep(&idle, 10 * NS_PER_SECOND);
	assert_int_equal(idle.by_key.count, 2);
	idle_images_sweep(&idle, 600 * NS_PER_SECOND);
	assert_int_equal(idle.by_key.count + idle.bytes, 0);
	idle_images_clear(&idle);
}

static void one_that_may_lack_tables_is_not_kept(void **state)
{
	SCOPED(fd) int fd = copy_of_fixture();
	struct idle_images idle = { .max_bytes = MAX_BYTES };
	struct image *image = image_of(fd, -1, KEY);

	image->is_starved = true;
	idle_images_add(&idle, image);
	assert_null(take(&idle, fd, -1, KEY));
}

static void a_vain_search_holds_for_one_file_and_namespace_and_not_for_long(void **state)
{
	SCOPED(fd) int fd = copy_of_fixture();
	SCOPED(fd) int other_fd = copy_of_fixture();
	SCOPED(elf_file) struct elf_file *file = open_again(fd);
	SCOPED(elf_file) struct elf_file *other = open_again(other_fd);
	struct idle_images idle = { .max_bytes = MAX_BYTES };

	idle_images_add(&idle, image_of(fd, -1, 1));
	assert_true(idle_images_searched_in_vain(&idle, 1, file, 0, NS_PER_SECOND));
	assert_false(idle_images_searched_in_vain(&idle, 1, other, 0, NS_PER_SECOND));
	assert_false(idle_images_searched_in_vain(&idle, 1, file, 1, NS_PER_SECOND));
	assert_false(idle_images_searched_in_vain(&idle, 1, file, 0, 60 * NS_PER_SECOND));
	idle_images_add(&idle, image_of(fd, other_fd, 2));
	assert_false(idle_images_searched_in_vain(&idle, 2, file, 0, NS_PER_SECOND));
	idle_images_clear(&idle);
}

static void forgotten_rules_are_made_again(void **state)
{
	SCOPED(fd) int fd = copy_of_fixture();
	SCOPED(image) struct image *image = image_of(fd, -1, KEY);
	const struct rule_cache *cache = unwind_table_cache(image->table);
	uint64_t elf_vaddr = label_address(image->binary, "in_frameless");

	assert_readable(image);
	unwind_table_forget_rules(image->table, MAX_BYTES);
	assert_non_null(rule_cache_find(cache, elf_vaddr, true));
	unwind_table_forget_rules(image->table, 0);
	assert_null(rule_cache_find(cache, elf_vaddr, true));
	assert_readable(image);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_least_recent_make_room_and_all_expire),
		cmocka_unit_test(one_that_may_lack_tables_is_not_kept),
		cmocka_unit_test(a_vain_search_holds_for_one_file_and_namespace_and_not_for_long),
		cmocka_unit_test(forgotten_rules_are_made_again),
	};

	return RUN_TABLE(change_cases, check_change) + RUN_TESTS(tests);
}

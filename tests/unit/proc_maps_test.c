#include <sys/sysmacros.h>

#include "daemon/host/proc_maps.h"
#include "tests/unit/support/unit.h"

static const struct line_case {
	const char *name;
	const char *line;
	const char *path; /* NULL if the line is refused. */
	bool is_executable;
} lines[] = {
	{ "file", "1000-2000 r-xp 00000000 08:01 12     /bin/sh", "/bin/sh", true },
	{ "spaces in the path", "1000-2000 r--p 00000000 08:01 12  /a  b (deleted)",
	  "/a  b (deleted)", false },
	{ "anonymous", "1000-2000 rwxp 00000000 00:00 0 ", "", true },
	{ "anonymous, with no space", "1000-2000 rw-s 00000000 00:00 0", "", false },
	{ "top of memory", "ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0  [vsyscall]",
	  "[vsyscall]", true },
	{ "empty", .line = "" },
	{ "cut in the permissions", .line = "1000-2000 r-" },
	{ "no inode", .line = "1000-2000 r-xp 00000000 08:01 " },
	{ "empty range", .line = "1000-1000 r-xp 00000000 08:01 12" },
	{ "address past 64 bits", .line = "1000-10000000000002000 r-xp 00000000 08:01 12" },
};

static void check_line(void **state)
{
	const struct line_case *want = *state;
	struct mapping_report mapping = { 0 };

	assert_int_equal(proc_maps_parse_line(want->line, &mapping), want->path != NULL);
	assert_int_equal(mapping.is_executable, want->is_executable);
	if (want->path)
		assert_string_equal(mapping.path, want->path);
}

static void only_the_inode_is_decimal(void **state)
{
	struct mapping_report mapping;

	assert_true(proc_maps_parse_line(
		"7f00000a1000-7f00000b2000 r-xp 10001f000 103:1a2 5000000000 /a", &mapping));
	assert_int_equal(mapping.start, 0x7f00000a1000);
	assert_int_equal(mapping.end, 0x7f00000b2000);
	assert_int_equal(mapping.file_offset, 0x10001f000);
	assert_int_equal(mapping.identity.device, makedev(0x103, 0x1a2));
	assert_int_equal(mapping.identity.inode, 5000000000);
}

static void our_own_maps_hold_our_own_code(void **state)
{
	SCOPED(stream) FILE *maps = fopen("/proc/self/maps", "re");
	SCOPED(heap) char *program = realpath("/proc/self/exe", NULL);
	SCOPED(heap) char *line = NULL;
	size_t capacity = 0, found = 0;

	while (getline(&line, &capacity, maps) > 0) {
		struct mapping_report mapping;

		*strchrnul(line, '\n') = '\0';
		assert_true(proc_maps_parse_line(line, &mapping));
		if ((uintptr_t)check_line - mapping.start < mapping.end - mapping.start)
			found += mapping.is_executable && strcmp(mapping.path, program) == 0;
	}
	assert_int_equal(found, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_the_inode_is_decimal),
		cmocka_unit_test(our_own_maps_hold_our_own_code),
	};
	return RUN_TABLE(lines, check_line) + RUN_TESTS(tests);
}

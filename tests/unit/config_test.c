#include "daemon/service/config.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/scoped.h"
#include "tests/unit/support/files.h"
#include "tests/unit/support/unit.h"

struct config_case {
	const char *name;
	const char *text;
	const char *complaint;
};

static int read_text(const char *text, struct config *config, struct error *err)
{
	SCOPED(fd) int fd = file_holding(text, strlen(text));
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return config_init(config, path, err);
}

static const struct config_case spellings[] = {
	{ "clean", .text = "rate = 49\nmax_age = 36h\nmax_size = 1.5G\nmax_memory = 64M\n"
			   "inline_frames = yes\nexclude_cgroups = /a.slice, /b.slice\n" },
	{ "from Windows",
	  .text = "\xef\xbb\xbf[daemon]\r\nrate=49\r\nmax_age=36h\r\nmax_size=1536M\r\n\r\n"
		  "max_memory=64M\r\ninline_frames=1\r\nexclude_cgroups=/a.slice /b.slice" },
	{ "typed freely",
	  .text = "; cairn\n [ Daemon ] \n\tRATE  =  49 Hz  # more\n  Max-Age: 1.5 days\n"
		  "max_size = \"1.5 GiB\"\nMAX_MEMORY = 64 mb \nInline_Frames = On\n"
		  "exclude_cgroups = a.slice/\nexclude_cgroups = '/b.slice'\n" },
};

static void check_spelling(void **state)
{
	const struct config_case *row = *state;
	struct config config;
	struct error err;

	if (read_text(row->text, &config, &err) < 0)
		fail_msg("%s", err.text);
	assert_int_equal(config.rate_hz, 49);
	assert_int_equal(config.retention.max_age_ms, 36 * 3600 * 1000);
	assert_int_equal(config.retention.max_bytes, 1536 << 20);
	assert_int_equal(config.max_memory_bytes, 64 << 20);
	assert_true(config.inline_frames);
	assert_int_equal(config.cgroups.list.count, 2);
	assert_string_equal(config.cgroups.list.items[0].path, "/a.slice/");
	assert_string_equal(config.cgroups.list.items[1].path, "/b.slice/");
	assert_true(cgroup_rules_include_the_rest(&config.cgroups));
	config_deinit(&config);
}

static const struct config_case mistakes[] = {
	{ "an unknown key", "\n# note\nrat = 19\n", ":3: 'rat' is not a key" },
	{ "no value", "rate\n", ":1: write KEY = VALUE" },
	{ "an empty value", "max_age =\n", ":1: max_age takes" },
	{ "a rate of zero", "rate = 0\n", ":1: rate takes" },
	{ "an age with no unit", "max_age = 30\n", ":1: max_age takes a time with its unit" },
	{ "months or minutes", "max_age = 6M\n", ":1: max_age takes" },
	{ "a list with semicolons", "exclude_cgroups = /a ; /b\n", ":1: ; begins a comment" },
	{ "a decimal comma", "max_size = 1,5G\n", ":1: max_size takes" },
	{ "too little memory", "max_memory = 1M\n", ":1: max_memory takes" },
	{ "a key twice", "rate = 1\nrate = 2\n", ":2: rate is set on line 1 too" },
	{ "another section", "[Service]\nrate = 1\n", ":2: 'rate' is under [Service]" },
	{ "CR alone", "rate = 1\rmax_age = 1d\r", ":1: lines end in CR alone" },
	{ "a no-break space", "rate\xc2\xa0= 1\n", ":1: there is a no-break space" },
};

static void check_mistake(void **state)
{
	const struct config_case *row = *state;
	struct config config;
	struct error err;

	assert_true(read_text(row->text, &config, &err) < 0);
	if (!strstr(err.text, row->complaint))
		fail_msg("%s", err.text);
	config_deinit(&config);
}

static void the_example_file_has_the_defaults(void **state)
{
	struct config config;

	assert_int_equal(config_init(&config, "systemd/cairn.conf", NULL), 0);
	assert_int_equal(config.rate_hz, 19);
	assert_int_equal(config.retention.max_age_ms, 7 * 86400 * 1000);
	assert_int_equal(config.retention.max_bytes, 1 << 30);
	assert_false(config.inline_frames);
	assert_false(config.lines);
	assert_int_equal(config.cgroups.list.count, 0);
	config_deinit(&config);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(the_example_file_has_the_defaults) };

	return RUN_TABLE(spellings, check_spelling) + RUN_TABLE(mistakes, check_mistake) +
	       RUN_TESTS(tests);
}

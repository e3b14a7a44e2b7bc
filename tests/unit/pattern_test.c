#include "output/pattern/pattern.h"

#include <regex.h>
#include <stdbool.h>

#include "base/error.h"
#include "base/scoped.h"
#include "tests/unit/support/random.h"
#include "tests/unit/support/unit.h"

DEFINE_SCOPED(pattern, struct pattern, pattern_free)

static int find(const char *text, const char *name)
{
	SCOPED(pattern) struct pattern *pattern = NULL;
	int rc = pattern_new(text, &pattern, NULL);

	return rc < 0 ? rc : pattern_find(pattern, name, NULL);
}

#define FORTY "abcdefghijabcdefghijabcdefghijabcdefghij"

static const struct find_case {
	const char *name;
	const char *pattern;
	const char *text;
	int want;
} finds[] = {
	{ "a constructor", "(\\w+)::\\1$", "ns::Map::Map", 1 },
	{ "no constructor", "\\<(\\w+)::\\1$", "ns::HashMap::Map", 0 },
	{ "a group's last turn", "^(a|b)+\\1$", "abb", 1 },
	{ "a group that took no part", "^(a)?b\\1$", "b", 0 },
	{ "glibc overflows its stack", "(|)(\\1\\1)*x", "main", 0 },
	{ "and with a match", "(|)(\\1\\1)*", "main", 1 },
	{ "nested loops", "^((.*)*)*#", FORTY FORTY, 0 },
	{ "glibc makes a state for every name", ".*a.{30}#", FORTY FORTY, 0 },
	{ "repeats of repeats", "((a{255}){255}){255}", "", -E2BIG },
	{ "repeats of empty groups", "((a{0}){32767}){32767}", "", -E2BIG },
	{ "a count above the limit", "a{32768}", "", -E2BIG },
	{ "a count that overflows", "a{99999999999999999999}", "", -E2BIG },
	{ "a reference to no group", "(a)\\2", "", -EINVAL },
	{ "a reference within its group", "(a\\1)", "", -EINVAL },
};

static void check_find(void **state)
{
	const struct find_case *row = *state;

	assert_int_equal(find(row->pattern, row->text), row->want);
}

static void deep_nesting_is_refused(void **state)
{
	SCOPED(heap) char *text = repeat_text("", "(", 100000, "");

	assert_int_equal(find(text, ""), -E2BIG);
}

/* glibc is wrong about some back-references and repeated anchors, so there are none here. */
static void it_means_what_glibc_does(void **state)
{
	static const char *const tokens[] = {
		"a",   "b",   "ab",  "_",     ".",     "*",    "+",	      "?",	 "|",
		"(a",  "(",   ")",   "a)",    "[ab]",  "[^a]", "[]a]",	      "[",	 "]",
		"{2}", "{",   "}",   "{1,2}", "{,2}",  "{2,}", "[[:alpha:]]", "[[.].]]", "[\\]",
		"\\w", "\\W", "\\s", "\\.",   "(a|b)", "\\d",  "\xc3",	      "[b-a]",
	};
	static const char *const edges[] = { "",    "",	   "",	  "^",	 "$",  "\\b",
					     "\\B", "\\<", "\\>", "\\`", "\\'" };
	static const char letters[] = "aaabb_ .]d\xc3";
	uint64_t seed = 1;

	for (int round = 0; round < 2000; round++) {
		char text[128], *end = stpcpy(text, edges[random_below(&seed, ARRAY_LEN(edges))]);
		SCOPED(pattern) struct pattern *ours = NULL;
		regex_t theirs;

		for (int i = 0; i <= round % 6; i++)
			end = stpcpy(end, tokens[random_below(&seed, ARRAY_LEN(tokens))]);
		stpcpy(end, edges[random_below(&seed, ARRAY_LEN(edges))]);

		bool is_valid = regcomp(&theirs, text, REG_EXTENDED | REG_NOSUB) == 0;
		if ((pattern_new(text, &ours, NULL) == 0) != is_valid)
			fail_msg("only one of the two takes %s", text);
		for (int length = 0; is_valid && length < 24; length++) {
			char name[9] = "";

			for (int i = 0; i <= length / 3; i++)
				name[i] = letters[random_below(&seed, strlen(letters))];
			if (pattern_find(ours, name, NULL) != !regexec(&theirs, name, 0, NULL, 0))
				fail_msg("they differ about %s on '%s'", text, name);
		}
		if (is_valid)
			regfree(&theirs);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(deep_nesting_is_refused),
		cmocka_unit_test(it_means_what_glibc_does),
	};

	return RUN_TABLE(finds, check_find) + RUN_TESTS(tests);
}

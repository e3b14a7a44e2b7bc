#include "base/scoped.h"
#include "base/text.h"
#include "tests/unit/support/unit.h"

static const struct text_case {
	const char *name;
	const char *text;
	size_t size;
	const char *inert;
} texts[] = {
	{ "empty", "", 4, "" },
	{ "characters of each length", "aé€😀", 32, "aé€😀" },
	{ "line breaks", "a\nb\rc\td", 32, "a?b?c?d" },
	{ "terminal escape", "\x1b[2J\x7f", 32, "?[2J?" },
	{ "eight-bit control", "\xc2\x9b", 32, "?" },
	{ "line separator", "a\xe2\x80\xa8z", 32, "a?z" },
	{ "direction override and its end", "\xe2\x80\xaez\xe2\x80\xac", 32, "?z?" },
	{ "half a character", "a\xe2\x82", 32, "a??" },
	{ "overlong slash", "\xc0\xaf", 32, "??" },
	{ "surrogate", "\xed\xa0\x80", 32, "???" },
	{ "past the last code point", "\xf4\x90\x80\x80", 32, "?" },
	{ "just fits", "abcdefg", 8, "abcdefg" },
	{ "one too long", "abcdefgh", 8, "abcd..." },
	{ "cut between characters", "abc€€", 8, "abc..." },
	{ "least room", "abcd", 4, "..." },
};

static void check_text(void **state)
{
	const struct text_case *want = *state;
	SCOPED(heap) char *out = malloc(want->size);

	text_copy_inert(out, want->size, want->text);
	assert_string_equal(out, want->inert);
}

static void no_position_hides_a_byte_that_is_not_printable(void **state)
{
	for (int byte = 1; byte <= UINT8_MAX; byte++) {
		for (size_t at = 0; at < 20; at++) {
			char text[] = " ~ ~~  ~~~   ~~~~ ~ ", out[sizeof(text)];

			text[at] = (char)byte;
			text_copy_inert(out, sizeof(out), text);
			assert_int_equal(out[at], byte >= ' ' && byte <= '~' ? byte : '?');
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_position_hides_a_byte_that_is_not_printable),
	};

	return RUN_TABLE(texts, check_text) + RUN_TESTS(tests);
}

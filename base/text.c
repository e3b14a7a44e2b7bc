#include "base/text.h"

#include <iconv.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <wchar.h>

static bool is_inert(wchar_t character)
{
	bool control = character < 0x20 || (character >= 0x7f && character < 0xa0);
	bool layout = (character >= 0x2028 && character <= 0x202e) ||
		      (character >= 0x2066 && character <= 0x2069);

	return !control && !layout && character <= 0x10ffff;
}

/* Returns the length of the character at `text`, or 0 if it is not UTF-8. */
static size_t decode(const char *text, wchar_t *character)
{
	/* The C library has this conversion built in, whereas a host may lack a UTF-8 locale. */
	static iconv_t from_utf8;

	*character = (unsigned char)*text;
	if (*character < 0x80)
		return 1;
	if (!from_utf8)
		from_utf8 = iconv_open("WCHAR_T", "UTF-8");

	char *in = (char *)text, *out = (char *)character;
	size_t in_size = strnlen(text, 4), out_size = sizeof(*character);
	iconv(from_utf8, &in, &in_size, &out, &out_size);
	return in - text;
}

/* Tests eight bytes at a time. Adding 1 or taking off ' ' sets the top bit of any other byte. */
static bool is_printable_ascii(const char *text, size_t length)
{
	const uint64_t ones = UINT64_MAX / 0xff;
	uint64_t flaws = 0, word;

	for (; length >= sizeof(word); length -= sizeof(word), text += sizeof(word)) {
		memcpy(&word, text, sizeof(word));
		flaws |= (word | (word + ones) | (word - ' ' * ones)) & 0x80 * ones;
	}
	for (; length > 0; length--, text++)
		flaws |= *text < ' ' || *text > '~';
	return !flaws;
}

void text_copy_inert(char *out, size_t size, const char *text)
{
	size_t used = 0;
	size_t cut = 0; /* The last boundary that leaves room for the ellipsis. */

	/* Nearly all text is short and printable ASCII. */
	size_t whole = strnlen(text, size);
	if (whole < size && is_printable_ascii(text, whole)) {
		memcpy(out, text, whole + 1);
		return;
	}

	while (*text) {
		wchar_t character;
		size_t length = decode(text, &character);
		bool keep = length && is_inert(character);
		size_t written = keep ? length : 1;

		if (used + sizeof("...") <= size)
			cut = used;
		if (used + written >= size) {
			memcpy(out + cut, "...", sizeof("..."));
			return;
		}
		memcpy(out + used, keep ? text : "?", written);
		used += written;
		text += length ? length : 1;
	}
	out[used] = '\0';
}

void text_join(char *out, size_t size, const char *first, const char *second)
{
	char *end = mempcpy(out, first, strnlen(first, size - 1));

	end = mempcpy(end, second, strnlen(second, size - 1 - (end - out)));
	*end = '\0';
}

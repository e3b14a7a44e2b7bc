#include "runtimes/hotspot/names.h"

#include <stdint.h>
#include <string.h>

#include "base/array.h"
#include "base/prefix.h"

#define DIGITS "0123456789"

enum {
	SURROGATE_BYTES = 3,
	MIN_ADDRESS_DIGITS = 8,
};

/* Returns the ten bits of a surrogate whose second byte begins with these four, or -1. */
static int read_surrogate(const uint8_t *bytes, uint8_t lead)
{
	if (bytes[0] != 0xed || (bytes[1] & 0xf0) != lead || (bytes[2] & 0xc0) != 0x80)
		return -1;
	return (bytes[1] & 0x0f) << 6 | (bytes[2] & 0x3f);
}

void java_text_to_utf8(char *text)
{
	uint8_t *from = (uint8_t *)text, *to = from;

	while (*from) {
		int high = read_surrogate(from, 0xa0);
		int low = high < 0 ? -1 : read_surrogate(from + SURROGATE_BYTES, 0xb0);

		if (low < 0) {
			*to++ = *from++;
			continue;
		}

		uint32_t character = 0x10000 + (high << 10 | low);
		*to++ = 0xf0 | character >> 18;
		for (int shift = 12; shift >= 0; shift -= 6)
			*to++ = 0x80 | (character >> shift & 0x3f);
		from += 2 * (size_t)SURROGATE_BYTES;
	}
	*to = '\0';
}

/* If digits end a part of the name here, drops them and `separator_length` characters before. */
static void drop_number(char *number, size_t separator_length)
{
	char *end = number + strspn(number, DIGITS);

	if (end > number && strchr(".$", *end))
		memmove(number - separator_length, end, strlen(end) + 1);
}

/* A hidden class has its address at the end of its name. */
static void drop_address(char *name)
{
	char *plus = strrchr(name, '+');
	const char *digits = plus ? after_prefix(plus, "+0x") : NULL;

	if (digits && strlen(digits) >= MIN_ADDRESS_DIGITS &&
	    !digits[strspn(digits, DIGITS "abcdef")])
		*plus = '\0';
}

void java_class_name_make_lasting(char *name)
{
	static const char lambda[] = "$$Lambda$";
	/* These count only at the start of the name, or after a dot. */
	static const char *const numbered[] = {
		"jdk.proxy",
		"$Proxy",
		"reflect.GeneratedMethodAccessor",
		"reflect.GeneratedConstructorAccessor",
		"reflect.GeneratedSerializationConstructorAccessor",
		"jdk.MHProxy",
	};

	drop_address(name);
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	for (char *found = name; (found = strstr(found, lambda)); found++)
		drop_number(found + strlen(lambda), strlen("$"));
	for (char *part = name; part; part = strchr(part, '.')) {
		part += *part == '.';
		for (size_t i = 0; i < ARRAY_LEN(numbered); i++)
			if (after_prefix(part, numbered[i]))
				drop_number(part + strlen(numbered[i]), 0);
	}
}

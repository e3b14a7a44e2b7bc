#include "runtimes/hotspot/names.h"

#include <stdint.h>
#include <string.h>

#include "base/array.h"

#define DIGITS "0123456789"

enum {
	SURROGATE_BYTES = 3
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

/* Drops the digits after the text, and `separator_length` characters before them. */
static void drop_number_after(char *name, const char *text, size_t separator_length)
{
	for (char *found = name; (found = strstr(found, text));) {
		char *number = found + strlen(text), *end = number + strspn(number, DIGITS);

		found = number;
		if (end == number || !strchr(".$", *end))
			continue;
		found -= separator_length;
		memmove(found, end, strlen(end) + 1);
	}
}

void java_class_name_make_lasting(char *name)
{
	static const char *const numbered[] = {
		"jdk.proxy",
		"$Proxy",
		".reflect.GeneratedMethodAccessor",
		".reflect.GeneratedConstructorAccessor",
		".reflect.GeneratedSerializationConstructorAccessor",
		"jdk.MHProxy",
	};
	char *address = strrchr(name, '+'); /* A hidden class has its address in its name. */

	if (address && strncmp(address, "+0x", strlen("+0x")) == 0)
		*address = '\0';
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	drop_number_after(name, "$$Lambda$", strlen("$"));
	for (size_t i = 0; i < ARRAY_LEN(numbered); i++)
		drop_number_after(name, numbered[i], 0);
}

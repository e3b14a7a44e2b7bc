#pragma once

#include "base/byte_buffer.h"

enum {
	LAST_CHARACTER = 0x10ffff
};

/* Appends a code point, up to LAST_CHARACTER, as UTF-8. */
static inline void put_utf8(struct byte_buffer *out, uint32_t character)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	size_t last = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
	uint8_t bytes[4];

	for (size_t i = last; i > 0; i--, character >>= 6)
		bytes[i] = 0x80 | (character & 0x3f);
	bytes[0] = leads[last] | character;
	put_bytes(out, bytes, last + 1);
}

#include "base/utf16.h"

enum {
	BYTE_ORDER_MARK = 0xfeff,
	SWAPPED_MARK = 0xfffe,
	HIGH_SURROGATE = 0xd800,
	LOW_SURROGATE = 0xdc00,
	SURROGATE_BITS = 0x3ff,
};

bool utf16_is_marked(struct cursor text)
{
	uint16_t first = cursor_le16(&text);

	return first == BYTE_ORDER_MARK || first == SWAPPED_MARK;
}

static uint16_t read_unit(struct cursor *text, bool is_big_endian)
{
	uint16_t unit = cursor_le16(text);

	return is_big_endian ? __builtin_bswap16(unit) : unit;
}

static void put_utf8(struct byte_buffer *out, uint32_t character)
{
	static const uint8_t leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	size_t last = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
	uint8_t bytes[4];

	for (size_t i = last; i > 0; i--, character >>= 6)
		bytes[i] = 0x80 | (character & 0x3f);
	bytes[0] = leads[last] | character;
	put_bytes(out, bytes, last + 1);
}

bool utf16_decode(struct cursor text, struct byte_buffer *out)
{
	bool is_big_endian = cursor_le16(&text) == SWAPPED_MARK;

	while (cursor_remaining(&text)) {
		uint32_t character = read_unit(&text, is_big_endian);

		if ((character & ~SURROGATE_BITS) == HIGH_SURROGATE) {
			uint16_t low = read_unit(&text, is_big_endian);

			text.failed |= (low & ~SURROGATE_BITS) != LOW_SURROGATE;
			character = 0x10000 + ((character & SURROGATE_BITS) << 10) +
				    (low & SURROGATE_BITS);
		}
		/* A NUL is not text. UTF-32 has many, after a mark that begins as this one does. */
		text.failed |= !character || (character & ~SURROGATE_BITS) == LOW_SURROGATE;
		put_utf8(out, character);
	}
	return !text.failed;
}

#include "base/utf16.h"

#include "base/utf8.h"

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

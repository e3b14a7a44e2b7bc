/*
 * A bounds-checked reader of little-endian bytes.
 *
 * Failure sticks: after one bad read, every read gives zero and no bytes remain.
 * Read a whole record, then test `failed` before acting on any of it.
 */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *data;
	size_t size;
	size_t offset; /* Never above size. */
	bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
	return (struct cursor){ .data = data, .size = size };
}

static inline size_t cursor_remaining(const struct cursor *cur)
{
	return cur->failed ? 0 : cur->size - cur->offset;
}

static inline void cursor_seek(struct cursor *cur, uint64_t offset)
{
	if (offset > cur->size)
		cur->failed = true;
	else
		cur->offset = offset;
}

/* Returns the next `count` bytes, or NULL if there are fewer. */
static inline const uint8_t *cursor_bytes(struct cursor *cur, uint64_t count)
{
	if (count > cursor_remaining(cur))
		cur->failed = true;
	if (cur->failed || !cur->data)
		return NULL;

	cur->offset += count;
	return cur->data + cur->offset - count;
}

/* Splits off the next `count` bytes as a cursor of their own. */
static inline struct cursor cursor_take(struct cursor *cur, uint64_t count)
{
	const uint8_t *bytes = cursor_bytes(cur, count);

	return (struct cursor){ .data = bytes, .size = bytes ? count : 0, .failed = cur->failed };
}

/* `size` is 1 to 8. */
static inline uint64_t cursor_unsigned(struct cursor *cur, size_t size)
{
	const uint8_t *bytes = cursor_bytes(cur, size);
	uint64_t raw = 0;

	if (bytes)
		memcpy(&raw, bytes, size);
	return le64toh(raw);
}

static inline int64_t cursor_signed(struct cursor *cur, size_t size)
{
	unsigned shift = (64 - 8 * size) % 64;

	return (int64_t)(cursor_unsigned(cur, size) << shift) >> shift;
}

static inline uint8_t cursor_u8(struct cursor *cur)
{
	return cursor_unsigned(cur, 1);
}

static inline uint16_t cursor_le16(struct cursor *cur)
{
	return cursor_unsigned(cur, 2);
}

static inline uint32_t cursor_le32(struct cursor *cur)
{
	return cursor_unsigned(cur, 4);
}

static inline uint64_t cursor_le64(struct cursor *cur)
{
	return cursor_unsigned(cur, 8);
}

static inline uint64_t cursor_leb128(struct cursor *cur, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(cur);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift + 7 < 64)
			value |= UINT64_MAX << (shift + 7);
		return cur->failed ? 0 : value;
	}
	cur->failed = true;
	return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cur)
{
	return cursor_leb128(cur, false);
}

/* The same, but quicker for numbers of one to three bytes whose lengths follow no pattern. */
static inline __attribute__((always_inline)) uint64_t cursor_short_uleb(struct cursor *cur)
{
	uint32_t word;

	if (cursor_remaining(cur) < sizeof(word))
		return cursor_uleb(cur);
	memcpy(&word, cur->data + cur->offset, sizeof(word));
	word = le32toh(word);

	uint32_t last_bytes = ~word & 0x808080;
	if (!last_bytes)
		return cursor_uleb(cur);
	cur->offset += __builtin_ctz(last_bytes) / 8 + 1;
	word &= last_bytes ^ (last_bytes - 1);
	return (word & 0x7f) | (word >> 1 & 0x3f80) | (word >> 2 & 0x1fc000);
}

static inline int64_t cursor_sleb(struct cursor *cur)
{
	return (int64_t)cursor_leb128(cur, true);
}

/* Returns the next NUL-terminated string, or "" if it has no end. */
static inline const char *cursor_string(struct cursor *cur)
{
	size_t remaining = cursor_remaining(cur);
	size_t length = remaining ? strnlen((const char *)cur->data + cur->offset, remaining) : 0;
	const uint8_t *bytes = cursor_bytes(cur, length + 1);

	return bytes ? (const char *)bytes : "";
}

/* Reads a number written as text, in base 10 or 16. Fails on none, or on overflow. */
static inline uint64_t cursor_digits(struct cursor *cur, unsigned base)
{
	size_t start = cur->offset;
	uint64_t value = 0;

	for (; cursor_remaining(cur); cur->offset++) {
		unsigned digit = cur->data[cur->offset] - (unsigned)'0';
		unsigned letter = (cur->data[cur->offset] | 0x20U) - (unsigned)'a';

		if (digit > 9)
			digit = letter < 6 ? letter + 10 : base;
		if (digit >= base)
			break;
		if (__builtin_mul_overflow(value, base, &value) ||
		    __builtin_add_overflow(value, digit, &value))
			cur->failed = true;
	}
	cur->failed |= cur->offset == start;
	return cur->failed ? 0 : value;
}

/* Steps over `text` if it comes next. */
static inline bool cursor_accept(struct cursor *cur, const char *text)
{
	struct cursor ahead = *cur;
	size_t length = strlen(text);
	const uint8_t *bytes = cursor_bytes(&ahead, length);

	if (!bytes || memcmp(bytes, text, length) != 0)
		return false;
	*cur = ahead;
	return true;
}

static inline void cursor_expect(struct cursor *cur, const char *text)
{
	if (!cursor_accept(cur, text))
		cur->failed = true;
}

static inline void cursor_skip_blanks(struct cursor *cur)
{
	while (cursor_accept(cur, " ") || cursor_accept(cur, "\t"))
		continue;
}

/*
 * A growing run of bytes, for encoders. A zeroed buffer is empty.
 *
 * When memory runs out, `failed` is set and stays set. Write a whole message, then test it.
 */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

#include "base/vector.h"

#define MAX_VARINT_BYTES 10

struct byte_buffer {
	VECTOR(uint8_t) bytes;
	bool failed;
};

static inline void byte_buffer_release(struct byte_buffer *buffer)
{
	vector_deinit(&buffer->bytes);
}

static inline void put_bytes(struct byte_buffer *buffer, const void *bytes, size_t size)
{
	buffer->failed |= !vector_reserve(&buffer->bytes, buffer->bytes.count + size);
	if (buffer->failed || !size)
		return;
	memcpy(buffer->bytes.items + buffer->bytes.count, bytes, size);
	buffer->bytes.count += size;
}

/* Writes the number's low bytes, the lowest first, into a fixed array. Returns where they end. */
static inline uint8_t *store_le(uint8_t *out, uint64_t number, size_t size)
{
	number = htole64(number);
	return mempcpy(out, &number, size);
}

/* Writes unsigned LEB128, which cursor_uleb reads. */
static inline void put_varint(struct byte_buffer *buffer, uint64_t number)
{
	if (!vector_reserve(&buffer->bytes, buffer->bytes.count + MAX_VARINT_BYTES)) {
		buffer->failed = true;
		return;
	}

	uint8_t *bytes = buffer->bytes.items;
	size_t count = buffer->bytes.count;
	for (; number >= 0x80; number >>= 7)
		bytes[count++] = number | 0x80;
	bytes[count] = number;
	buffer->bytes.count = count + 1;
}

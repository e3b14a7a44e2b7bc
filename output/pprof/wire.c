#include "output/pprof/wire.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED_64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED_32 = 5,
};

void wire_put_number(struct byte_buffer *buffer, unsigned field, uint64_t value)
{
	if (!value)
		return;
	put_varint(buffer, field << 3 | WIRE_VARINT);
	put_varint(buffer, value);
}

void wire_put_bytes(struct byte_buffer *buffer, unsigned field, const void *bytes, size_t size)
{
	put_varint(buffer, field << 3 | WIRE_BYTES);
	put_varint(buffer, size);
	put_bytes(buffer, bytes, size);
}

void wire_put_nested(struct byte_buffer *buffer, unsigned field, struct byte_buffer *inner)
{
	buffer->failed |= inner->failed;
	wire_put_bytes(buffer, field, inner->bytes.items, inner->bytes.count);
	inner->bytes.count = 0;
}

bool wire_next(struct cursor *message, struct wire_field *out)
{
	if (!cursor_remaining(message))
		return false;

	uint64_t tag = cursor_uleb(message);
	size_t start = message->offset;

	*out = (struct wire_field){ .number = tag >> 3 };
	switch (tag & 7) {
	case WIRE_VARINT:
		out->value = cursor_uleb(message);
		out->bytes = cursor_over(message->data + start, message->offset - start);
		break;
	case WIRE_BYTES:
		out->has_bytes = true;
		out->bytes = cursor_take(message, cursor_uleb(message));
		break;
	case WIRE_FIXED_64:
		cursor_bytes(message, sizeof(uint64_t));
		break;
	case WIRE_FIXED_32:
		cursor_bytes(message, sizeof(uint32_t));
		break;
	default:
		message->failed = true;
	}
	message->failed |= out->number == 0;
	return !message->failed;
}

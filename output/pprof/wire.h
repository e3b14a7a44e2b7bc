/* Protocol Buffers' encoding, as far as pprof uses it. */
#pragma once

#include "base/byte_buffer.h"
#include "base/cursor.h"

/* Leaves out a zero, which is what an absent field means. */
void wire_put_number(struct byte_buffer *buffer, unsigned field, uint64_t value);
void wire_put_bytes(struct byte_buffer *buffer, unsigned field, const void *bytes, size_t size);
/* Empties `inner`, which is a message, or the varints of a packed field. */
void wire_put_nested(struct byte_buffer *buffer, unsigned field, struct byte_buffer *inner);

struct wire_field {
	uint64_t number;
	bool has_bytes;
	uint64_t value; /* Zero if it has bytes. */
	struct cursor bytes; /* For a varint, its own: so it reads as a packed field of one. */
};

/* Returns false at the end, and when the message is malformed: its cursor has then failed. */
bool wire_next(struct cursor *message, struct wire_field *out);

/*
 * The rows of one part of a rollup. Each is written as a change from the one before, so they may
 * come in any order, but are smallest by stack, then tick, then task.
 */
#pragma once

#include "base/byte_buffer.h"
#include "base/cursor.h"
#include "output/merge.h"

/* The row before. It is zeroed at the start of a part. */
struct row_coder {
	struct profile_key key;
	uint64_t period_ns;
};

void rollup_row_put(struct row_coder *coder, struct merged_row row, struct byte_buffer *out);

/* Reads a part, and checks that each row refers only to what the dictionary has. */
struct row_reader {
	struct cursor bytes; /* Bad ones fail it. */
	struct row_coder coder;
	const struct profile *dictionary;
};

/* Returns how many rows it has given. Fewer than `limit` means that the part is over. */
size_t rollup_rows_get(struct row_reader *reader, size_t limit, struct profile_key *keys,
		       struct profile_value *values);

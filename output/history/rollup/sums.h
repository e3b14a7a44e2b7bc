/*
 * Adds up more rows than would fit in memory as a profile's keys.
 *
 * When its table is full, the rows are compressed and put aside in buckets, each of which has a
 * range of stacks. At the end each bucket is added up by itself.
 */
#pragma once

#include "base/tree_order.h"
#include "output/history/block.h"
#include "output/merge.h"

struct row_sums {
	const struct profile *dictionary; /* Borrowed. It has what the rows refer to. */
	uint32_t max_rows; /* In the table. */

	struct intern_table keys;
	VECTOR(struct profile_value) values;
	VECTOR(struct byte_buffer) buckets;
	struct block_codec codec;
};

void row_sums_init(struct row_sums *sums, const struct profile *dictionary, uint32_t max_rows);
void row_sums_release(struct row_sums *sums);

/* These return false when memory runs out. The row's count must not be zero. */
bool row_sums_add(struct row_sums *sums, struct merged_row row);
/* Moves all rows into other sums, with the number that `places` gives each stack. */
bool row_sums_move(struct row_sums *sums, const struct tree_place *places, struct row_sums *to);
/* Moves all sums into parts of a rollup, which list their tasks if the rows have stacks. */
bool row_sums_write(struct row_sums *sums, int zstd_level, struct byte_buffer *out);

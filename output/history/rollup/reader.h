/* Adds a rollup to a merger. Like a block, it may come from anywhere, so nothing in it is trusted.
 */
#pragma once

#include "output/history/rollup/file.h"
#include "output/history/rollup/rows.h"

/* Its memory is used again for each rollup. */
struct rollup_reader {
	struct byte_buffer parts;
	struct block_codec codec;
	struct profile dictionary;
};

void rollup_reader_init(struct rollup_reader *reader);
void rollup_reader_release(struct rollup_reader *reader);

/*
 * Takes the rollup's parts into `reader->parts`. Returns false if it is missing, damaged, from
 * another release, or not of the segments that the store has now.
 */
bool rollup_reader_load(struct rollup_reader *reader, const struct store *store,
			const struct store_rollup *rollup);
/*
 * Adds what the loaded parts have for a hole, whose ends must be those of steps. Returns 0, -ENOMEM
 * or -EBADMSG. After a failure the merger may have some of the rows.
 */
int rollup_reader_merge(struct rollup_reader *reader, const struct store_rollup *rollup,
			struct hole hole, struct merger *merger);

/* Puts what a profile has gained since the last time into a block, in a file in memory. */
#pragma once

#include "output/history/block.h"
#include "output/merge.h"

struct block_sender {
	struct profile gain;
	struct merger merger;
	struct block_codec codec;
	VECTOR(struct profile_value) sent;
};

void block_sender_init(struct block_sender *sender, bool lines);
void block_sender_deinit(struct block_sender *sender);
/* Frees the tables and buffers that it would use again for the next block, if they are large. */
void block_sender_trim(struct block_sender *sender);

/* Returns a descriptor or -errno. Without `is_kept`, the caller clears the samples next. */
int block_sender_make(struct block_sender *sender, const struct profile *profile,
		      struct profile_span span, bool is_kept);

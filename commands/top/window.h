/* The worker's latest blocks. This process only keeps them, and decodes nothing in them. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

enum {
	MAX_WINDOW_SECONDS = 60,
	/* Beyond this the oldest blocks go early. The newest always stays. */
	MAX_WINDOW_BYTES = 32 << 20,
};

struct window_block {
	size_t size;
	uint64_t start_ns; /* When the block before it came. */
	uint64_t earlier_samples; /* The run's count before it. */
};

/* Zero it, and set `end_ns` to when sampling began. */
struct window {
	VECTOR(uint8_t) bytes;
	VECTOR(struct window_block) blocks;
	uint64_t end_ns; /* When the newest block came. */
	uint64_t samples; /* The run's count as of then. The caller keeps it up to date. */
};

void window_deinit(struct window *window);
void window_clear(struct window *window);

/* These two return false when memory runs out, and then change nothing. */
bool window_add(struct window *window, const uint8_t *block, size_t size, uint64_t now_ns);
bool window_copy(struct window *to, const struct window *from);

/* It borrows the window's bytes, which form a segment. */
struct window_part {
	const uint8_t *bytes;
	size_t size;
	uint64_t samples;
};

/* The newest blocks that cover about this time; at least one, if there is any. */
struct window_part window_latest(const struct window *window, unsigned seconds);

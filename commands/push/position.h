/*
 * How far the history has been sent, and the file that remembers it.
 *
 * It holds no file offset, which compaction would spoil, and a time only within one segment: the
 * clock may go back between segments, but not inside one.
 */
#pragma once

#include <stdint.h>

#include "commands/push/options.h"

struct error;

struct position {
	uint64_t segment; /* Its number. All before it are done. Zero at first. */
	int64_t segment_start_ms; /* Tells it from a segment of a store that replaced this one. */
	int64_t next_ms; /* Where the next window begins. */
	uint32_t rows; /* Of that window, those that are done. */
	uint32_t parts; /* And the uploads that they took. */
};

/* Returns the file, which is locked until it is closed; or -errno. */
int position_open(const struct push_options *options, struct position *out, struct error *err);
int position_save(int fd, const struct position *position, struct error *err);

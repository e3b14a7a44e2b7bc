/* Compresses a message as it is made, so that a large one is never held whole. */
#pragma once

#include <pthread.h>
#include <stdio.h>
#include <zlib.h>

#include "base/byte_buffer.h"

/*
 * Compressing takes longer than making the message. So where the process may have threads, one part
 * is compressed while the caller makes the next. A zeroed one can be released.
 */
struct gzip_stream {
	FILE *file;
	pthread_t helper;
	bool has_helper; /* While it is set, only that thread may touch the fields below. */
	z_stream deflater;
	struct byte_buffer part, packed;
};

/* `level` is zlib's. The three that return bool return false when memory runs out. */
bool gzip_stream_init(struct gzip_stream *stream, FILE *file, int level);
/* Leaves the part empty, and marks it as failed if an earlier one could not be compressed. */
void gzip_stream_take(struct gzip_stream *stream, struct byte_buffer *part);
bool gzip_stream_finish(struct gzip_stream *stream, const struct byte_buffer *last_part);
void gzip_stream_release(struct gzip_stream *stream);

/* Appends the whole message to `out`, at the usual level. */
bool gzip_whole(const struct byte_buffer *message, struct byte_buffer *out);

/* Compresses a message as it is made, so that a large one is never held whole. */
#pragma once

#include <zlib.h>

#include "base/byte_buffer.h"

/* A zeroed one can be released. */
struct gzip_writer {
	z_stream stream;
};

/* `level` is zlib's. These two return false when memory runs out. */
bool gzip_writer_init(struct gzip_writer *writer, int level);
/* Appends to `out` what is ready. */
bool gzip_writer_add(struct gzip_writer *writer, const struct byte_buffer *part, bool is_last,
		     struct byte_buffer *out);
void gzip_writer_release(struct gzip_writer *writer);

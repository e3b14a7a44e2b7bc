#include "output/pprof/gzip.h"

#include <limits.h>

enum {
	GZIP_WINDOW_BITS = MAX_WBITS + 16,
	ZLIB_MEMORY_LEVEL = 8,
	STEP_BYTES = 64 << 10,
};

bool gzip_writer_init(struct gzip_writer *writer, int level)
{
	return deflateInit2(&writer->stream, level, Z_DEFLATED, GZIP_WINDOW_BITS, ZLIB_MEMORY_LEVEL,
			    Z_DEFAULT_STRATEGY) == Z_OK;
}

bool gzip_writer_add(struct gzip_writer *writer, const struct byte_buffer *part, bool is_last,
		     struct byte_buffer *out)
{
	z_stream *stream = &writer->stream;

	/* No reader of Protocol Buffers takes more. */
	if (part->failed || stream->total_in + part->bytes.count > INT_MAX)
		return false;

	stream->next_in = part->bytes.items;
	stream->avail_in = part->bytes.count;
	do {
		if (!vector_reserve(&out->bytes, out->bytes.count + STEP_BYTES))
			return false;
		stream->next_out = out->bytes.items + out->bytes.count;
		stream->avail_out = STEP_BYTES;
		deflate(stream, is_last ? Z_FINISH : Z_NO_FLUSH);
		out->bytes.count += STEP_BYTES - stream->avail_out;
	} while (stream->avail_out == 0);
	return true;
}

void gzip_writer_release(struct gzip_writer *writer)
{
	deflateEnd(&writer->stream);
}

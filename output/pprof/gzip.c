#include "output/pprof/gzip.h"

#include <limits.h>

#include "base/scoped.h"

enum {
	GZIP_WINDOW_BITS = MAX_WBITS + 16,
	ZLIB_MEMORY_LEVEL = 8,
	STEP_BYTES = 64 << 10,
};

bool gzip_stream_init(struct gzip_stream *stream, FILE *file, int level)
{
	stream->file = file;
	return deflateInit2(&stream->deflater, level, Z_DEFLATED, GZIP_WINDOW_BITS,
			    ZLIB_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK;
}

/* Appends to `out` what is ready. */
static bool compress_part(z_stream *deflater, const struct byte_buffer *part, bool is_last,
			  struct byte_buffer *out)
{
	/* No reader of Protocol Buffers takes more. */
	if (part->failed || deflater->total_in + part->bytes.count > INT_MAX)
		return false;

	deflater->next_in = part->bytes.items;
	deflater->avail_in = part->bytes.count;
	do {
		if (!vector_reserve(&out->bytes, out->bytes.count + STEP_BYTES))
			return false;
		deflater->next_out = out->bytes.items + out->bytes.count;
		deflater->avail_out = STEP_BYTES;
		deflate(deflater, is_last ? Z_FINISH : Z_NO_FLUSH);
		out->bytes.count += STEP_BYTES - deflater->avail_out;
	} while (deflater->avail_out == 0);
	return true;
}

static void *compress_own_part(void *context)
{
	struct gzip_stream *stream = context;

	stream->packed.failed |=
		!compress_part(&stream->deflater, &stream->part, false, &stream->packed);
	return NULL;
}

static void wait_for_helper(struct gzip_stream *stream)
{
	if (stream->has_helper)
		pthread_join(stream->helper, NULL);
	stream->has_helper = false;
}

/* Returns false if any part has failed. */
static bool write_packed(struct gzip_stream *stream)
{
	struct byte_buffer *packed = &stream->packed;

	wait_for_helper(stream);
	if (!packed->failed && packed->bytes.count)
		fwrite(packed->bytes.items, 1, packed->bytes.count, stream->file);
	packed->bytes.count = 0;
	return !packed->failed;
}

void gzip_stream_take(struct gzip_stream *stream, struct byte_buffer *part)
{
	bool has_failed = !write_packed(stream) || part->failed;
	struct byte_buffer spare = stream->part;

	stream->part = *part;
	*part = spare;
	part->bytes.count = 0;
	part->failed = has_failed;
	stream->has_helper = pthread_create(&stream->helper, NULL, compress_own_part, stream) == 0;
	if (!stream->has_helper)
		compress_own_part(stream);
}

bool gzip_stream_finish(struct gzip_stream *stream, const struct byte_buffer *last_part)
{
	return write_packed(stream) &&
	       compress_part(&stream->deflater, last_part, true, &stream->packed) &&
	       write_packed(stream);
}

void gzip_stream_release(struct gzip_stream *stream)
{
	wait_for_helper(stream);
	deflateEnd(&stream->deflater);
	byte_buffer_release(&stream->part);
	byte_buffer_release(&stream->packed);
}

bool gzip_whole(const struct byte_buffer *message, struct byte_buffer *out)
{
	SCOPED(gzip_stream) struct gzip_stream stream = { 0 };

	return gzip_stream_init(&stream, NULL, Z_DEFAULT_COMPRESSION) &&
	       compress_part(&stream.deflater, message, true, out);
}

#include "output/zstd_stream.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <zstd.h>

struct compressor {
	ZSTD_CCtx *context;
	FILE *destination;
};

static bool compress(struct compressor *compressor, ZSTD_inBuffer input, ZSTD_EndDirective mode)
{
	char bytes[64 << 10];
	size_t unflushed;

	do {
		ZSTD_outBuffer output = { bytes, sizeof(bytes), 0 };

		unflushed = ZSTD_compressStream2(compressor->context, &output, &input, mode);
		if (ZSTD_isError(unflushed) ||
		    fwrite(bytes, 1, output.pos, compressor->destination) != output.pos)
			return false;
	} while (mode == ZSTD_e_end ? unflushed != 0 : input.pos < input.size);
	return true;
}

static ssize_t write_bytes(void *cookie, const char *bytes, size_t size)
{
	return compress(cookie, (ZSTD_inBuffer){ bytes, size, 0 }, ZSTD_e_continue) ?
		       (ssize_t)size :
		       0;
}

static void compressor_free(struct compressor *compressor)
{
	ZSTD_freeCCtx(compressor->context);
	free(compressor);
}

static int finish(void *cookie)
{
	bool ok = compress(cookie, (ZSTD_inBuffer){ 0 }, ZSTD_e_end);

	compressor_free(cookie);
	return ok ? 0 : EOF;
}

FILE *zstd_stream_open(FILE *destination)
{
	struct compressor *compressor = malloc(sizeof(*compressor));
	if (!compressor)
		return NULL;

	*compressor = (struct compressor){ ZSTD_createCCtx(), destination };
	FILE *stream = NULL;
	if (compressor->context) {
		ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_checksumFlag, 1);
		stream = fopencookie(
			compressor, "w",
			(cookie_io_functions_t){ .write = write_bytes, .close = finish });
	}
	if (!stream)
		compressor_free(compressor);
	return stream;
}

int zstd_stream_close(FILE *stream, int rc)
{
	bool failed = ferror(stream);

	if ((fclose(stream) != 0 || failed) && rc == 0)
		return errno ? -errno : -EIO;
	return rc;
}

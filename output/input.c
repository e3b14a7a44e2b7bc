#include "output/input.h"

#include <errno.h>
#include <sys/stat.h>
#include <zlib.h>
#include <zstd.h>

#include "base/byte_buffer.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/scoped.h"
#include "output/folded_read.h"
#include "output/pprof/read.h"

enum {
	MAX_GIB = 1,
	STEP_BYTES = 1 << 20,
};

DEFINE_SCOPED(zstd, ZSTD_DCtx, ZSTD_freeDCtx)
DEFINE_SCOPED(gzip, struct gzFile_s, gzclose)

static int check_size(uint64_t size, struct error *err)
{
	if (size <= (uint64_t)MAX_GIB << 30)
		return 0;
	return error_set(err, -EFBIG,
			 "it holds more than the limit of %d GiB; split it, or record to .pb.gz",
			 MAX_GIB);
}

/* Makes room for one more step, and for a NUL after it. */
static int grow(struct byte_buffer *buffer, struct error *err)
{
	int rc = check_size(buffer->bytes.count, err);

	return rc < 0 || vector_reserve(&buffer->bytes, buffer->bytes.count + STEP_BYTES + 1) ?
		       rc :
		       error_no_memory(err);
}

/* zlib passes on unchanged what is not gzip. */
static int read_all(int fd, struct byte_buffer *out, struct error *err)
{
	SCOPED(gzip) gzFile file = gzdopen(dup(fd), "r");
	int code = Z_OK;

	if (!file)
		return error_no_memory(err);
	for (int size = 1; size > 0 && code == Z_OK;) {
		int rc = grow(out, err);
		if (rc < 0)
			return rc;

		size = gzread(file, out->bytes.items + out->bytes.count, STEP_BYTES);
		out->bytes.count += size > 0 ? size : 0;
		gzerror(file, &code);
	}
	if (code == Z_ERRNO)
		return error_set(err, -errno, "%s", strerror(errno));
	return code == Z_OK ? 0 :
			      error_set(err, -EBADMSG,
					"its gzip data is cut short or damaged; copy it again");
}

static int expand_zstd(const struct byte_buffer *packed, struct byte_buffer *out, struct error *err)
{
	SCOPED(zstd) ZSTD_DCtx *context = ZSTD_createDCtx();
	ZSTD_inBuffer input = { packed->bytes.items, packed->bytes.count, 0 };

	if (!context)
		return error_no_memory(err);
	for (size_t wanted = 1; wanted || input.pos < input.size;) {
		int rc = grow(out, err);
		if (rc < 0)
			return rc;

		ZSTD_outBuffer output = { out->bytes.items + out->bytes.count, STEP_BYTES, 0 };
		wanted = ZSTD_decompressStream(context, &output, &input);
		out->bytes.count += output.pos;
		if (ZSTD_isError(wanted) ||
		    (wanted && input.pos == input.size && output.pos < output.size))
			return error_set(err, -EBADMSG,
					 "its zstd data is cut short or damaged; copy it again");
	}
	return 0;
}

static bool begins_with(const struct byte_buffer *buffer, const char *text)
{
	struct cursor cur = cursor_over(buffer->bytes.items, buffer->bytes.count);

	return cursor_accept(&cur, text);
}

static const char *mistaken_kind(const struct byte_buffer *buffer)
{
	if (begins_with(buffer, "\xff\xfe") || begins_with(buffer, "\xfe\xff"))
		return "it is UTF-16; save it as UTF-8";
	if (begins_with(buffer, "PERFILE2"))
		return "it is perf's own format; fold it first, with perf script and stackcollapse-perf.pl";
	if (begins_with(buffer, "\x5c\x2a\x4d\x18"))
		return "it is part of a history; read that with cairn query --store";
	if (begins_with(buffer, "\3757zXZ") || begins_with(buffer, "BZh91AY&SY") ||
	    begins_with(buffer, "PK\3\4"))
		return "it is compressed, and not with zstd or gzip; unpack it first";
	if (begins_with(buffer, "{\"") || begins_with(buffer, "{\n"))
		return "it is JSON; have its tool write folded (collapsed) stacks or pprof";
	if (begins_with(buffer, "<!") || begins_with(buffer, "<?xml") ||
	    begins_with(buffer, "<svg"))
		return "it is a page or a picture; give the folded or pprof file that it was made from";
	return NULL;
}

static int parse(struct byte_buffer *buffer, struct profile *out, bool *rounded, struct error *err)
{
	const char *mistake = mistaken_kind(buffer);
	char *text = (char *)buffer->bytes.items;

	if (mistake)
		return error_set(err, -EINVAL, "%s", mistake);

	/* pprof always has one: the length of its empty string. */
	text[buffer->bytes.count] = '\0';
	if (strlen(text) == buffer->bytes.count)
		return folded_read(text, out, rounded, err);

	int rc = pprof_read(buffer->bytes.items, buffer->bytes.count, out, err);
	return rc < 0 ? error_wrap(err, rc, "it is not folded text, and cannot be read as pprof") :
			0;
}

int input_read(int fd, struct profile *out, bool *rounded, struct error *err)
{
	SCOPED(byte_buffer) struct byte_buffer file = { 0 };
	SCOPED(byte_buffer) struct byte_buffer plain = { 0 };
	struct stat status;
	int rc = fstat(fd, &status) == 0 ? check_size(status.st_size, err) : 0;

	*rounded = false;
	if (rc >= 0)
		rc = read_all(fd, &file, err);
	if (rc < 0)
		return rc;
	if (!begins_with(&file, "\x28\xb5\x2f\xfd"))
		return parse(&file, out, rounded, err);
	rc = expand_zstd(&file, &plain, err);
	return rc < 0 ? rc : parse(&plain, out, rounded, err);
}

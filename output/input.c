#include "output/input.h"

#include <errno.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/array.h"
#include "base/error.h"
#include "base/scoped.h"
#include "base/utf16.h"
#include "output/folded_read.h"
#include "output/perf_script/perf_data.h"
#include "output/perf_script/read.h"
#include "output/perf_script/samples.h"
#include "output/pprof/origin.h"
#include "output/pprof/read.h"

#define HISTORY_MAGIC "\x5c\x2a\x4d\x18"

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

/* Makes room for one more step. */
static int grow(struct byte_buffer *buffer, struct error *err)
{
	int rc = check_size(buffer->bytes.count, err);

	return rc < 0 || vector_reserve(&buffer->bytes, buffer->bytes.count + STEP_BYTES) ?
		       rc :
		       error_no_memory(err);
}

/* zlib passes on unchanged what is not gzip. */
static int read_all(int fd, struct byte_buffer *out, bool *was_gzip, struct error *err)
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
		*was_gzip = !gzdirect(file);
		/* It would be refused anyway, and perf record may write to a pipe for hours. */
		if (perf_data_recognize(cursor_over(out->bytes.items, out->bytes.count)))
			return 0;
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
	/* zstd --long asks for up to 2 GiB, of which only as much as the output is ever touched. */
	ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax,
			       ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
	for (size_t wanted = 1; wanted || input.pos < input.size;) {
		int rc = grow(out, err);
		if (rc < 0)
			return rc;

		ZSTD_outBuffer output = { out->bytes.items + out->bytes.count, STEP_BYTES, 0 };
		wanted = ZSTD_decompressStream(context, &output, &input);
		out->bytes.count += output.pos;
		if (ZSTD_getErrorCode(wanted) == ZSTD_error_memory_allocation)
			return error_no_memory(err);
		if (ZSTD_isError(wanted) ||
		    (wanted && input.pos == input.size && output.pos < output.size))
			return error_set(err, -EBADMSG,
					 "its zstd data is cut short or damaged; copy it again");
	}
	return 0;
}

static struct cursor contents(const struct byte_buffer *buffer)
{
	return cursor_over(buffer->bytes.items, buffer->bytes.count);
}

static bool begins_with(const struct byte_buffer *buffer, const char *text)
{
	struct cursor cur = contents(buffer);

	return cursor_accept(&cur, text);
}

/* pzstd begins with a skippable frame. So does a history's block, which is not a profile. */
static bool is_zstd(const struct byte_buffer *buffer)
{
	struct cursor cur = contents(buffer);
	uint32_t magic = cursor_le32(&cur);

	return magic == ZSTD_MAGICNUMBER ||
	       ((magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START &&
		!begins_with(buffer, HISTORY_MAGIC));
}

/* The formats from before protobuf, which gperftools writes, and Go with debug=1. */
static bool is_legacy_pprof(const struct byte_buffer *buffer)
{
	static const char *const headings[] = { "heap profile: *@*", "+([a-z]) profile: total *",
						"--- @(heapz|threadz|contention|mutex)*" };
	char start[128];

	/* A CPU profile begins with the words 0 and 3. */
	for (size_t word_size = 4; word_size <= 8; word_size *= 2) {
		struct cursor cur = contents(buffer);
		uint64_t first = cursor_unsigned(&cur, word_size);

		if (first == 0 && cursor_unsigned(&cur, word_size) == 3)
			return true;
	}
	snprintf(start, sizeof(start), "%.127s", (const char *)buffer->bytes.items);
	for (size_t i = 0; i < ARRAY_LEN(headings); i++)
		if (fnmatch(headings[i], start, FNM_EXTMATCH) == 0)
			return true;
	return false;
}

static const char *mistaken_kind(const struct byte_buffer *buffer)
{
	if (is_legacy_pprof(buffer))
		return "it is in a legacy format of pprof, which needs its program for the names; convert it with go tool pprof -proto -output NEW.pb.gz PROGRAM FILE";
	if (begins_with(buffer, "heap_v2/"))
		return "it is jemalloc's legacy pprof, which needs its program for the names; convert it with jeprof --collapsed PROGRAM FILE";
	if (begins_with(buffer, HISTORY_MAGIC))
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

static int parse_text(char *text, struct input_file *out, struct error *err)
{
	out->format = perf_samples_recognize(text) ? INPUT_PERF_SCRIPT : INPUT_FOLDED;
	return out->format == INPUT_FOLDED ? folded_read(text, out, err) :
					     perf_script_read(text, out->profile, err);
}

static int parse(struct byte_buffer *buffer, struct input_file *out, struct error *err)
{
	put_bytes(buffer, "", 1);
	if (buffer->failed)
		return error_no_memory(err);
	buffer->bytes.count--; /* The NUL is no part of the file. */

	char *text = (char *)buffer->bytes.items;
	const char *mistake = mistaken_kind(buffer);
	if (mistake)
		return error_set(err, -EINVAL, "%s", mistake);

	/* pprof always has a NUL: the length of its empty string. */
	if (strlen(text) == buffer->bytes.count)
		return parse_text(text, out, err);

	out->format =
		pprof_has_process_mappings(contents(buffer)) ? INPUT_FOREIGN_PPROF : INPUT_PPROF;

	int rc = pprof_read(buffer->bytes.items, buffer->bytes.count, out->profile, err);
	return rc < 0 ? error_wrap(err, rc, "it is not folded text, and cannot be read as pprof") :
			0;
}

static int decode_utf16(const struct byte_buffer *text, struct byte_buffer *out, struct error *err)
{
	if (!utf16_decode(contents(text), out))
		return error_set(
			err, -EBADMSG,
			"it begins as UTF-16 does, but is not valid as that; save it as UTF-8");
	return out->failed ? error_no_memory(err) : 0;
}

static int convert(struct byte_buffer *buffer,
		   int (*step)(const struct byte_buffer *, struct byte_buffer *, struct error *),
		   struct error *err)
{
	SCOPED(byte_buffer) struct byte_buffer old = *buffer;

	*buffer = (struct byte_buffer){ 0 };
	return step(&old, buffer, err);
}

int input_read(int fd, struct input_file *out, struct error *err)
{
	SCOPED(byte_buffer) struct byte_buffer buffer = { 0 };
	bool was_compressed = false;
	struct stat status;

	/* This comes before the limit on size, which such files often pass. */
	if (perf_data_is_at(fd))
		return perf_data_refuse(out->path, false, err);

	int rc = fstat(fd, &status) == 0 ? check_size(status.st_size, err) : 0;
	if (rc == 0)
		rc = read_all(fd, &buffer, &was_compressed, err);
	if (rc == 0 && is_zstd(&buffer)) {
		was_compressed = true;
		rc = convert(&buffer, expand_zstd, err);
	}
	if (perf_data_recognize(contents(&buffer)))
		return perf_data_refuse(out->path, was_compressed, err);
	if (rc == 0 && utf16_is_marked(contents(&buffer)))
		rc = convert(&buffer, decode_utf16, err);
	return rc < 0 ? rc : parse(&buffer, out, err);
}

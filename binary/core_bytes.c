#include "binary/core_bytes.h"

#include <endian.h>
#include <string.h>
#include <zstd.h>

#include "base/scoped.h"
#include "base/vector.h"

enum {
	PIECE_BYTES = 128 << 10
};

struct piece {
	void *packed; /* NULL if all its bytes are zero. */
	uint32_t packed_size;
	uint32_t size;
};

struct core_bytes {
	int fd;
	bool is_compressed;
	bool has_ended;
	bool met_limit;
	ZSTD_DCtx *stream;
	ZSTD_DCtx *unpacker;
	ZSTD_CCtx *packer;
	ZSTD_inBuffer input;
	uint64_t input_offset;
	uint64_t kept_bytes;
	VECTOR(struct piece) pieces;
	size_t open_piece; /* The one that `plain` holds. */
	uint8_t input_bytes[PIECE_BYTES];
	uint8_t plain[PIECE_BYTES];
	uint8_t packed[ZSTD_COMPRESSBOUND(PIECE_BYTES)];
};

struct core_bytes *core_bytes_new(int fd)
{
	struct core_bytes *bytes = calloc(1, sizeof(*bytes));
	uint32_t magic;

	if (!bytes)
		return NULL;
	bytes->fd = fd;
	if (pread(fd, &magic, sizeof(magic), 0) != sizeof(magic) ||
	    (le32toh(magic) != ZSTD_MAGICNUMBER &&
	     (le32toh(magic) & ZSTD_MAGIC_SKIPPABLE_MASK) != ZSTD_MAGIC_SKIPPABLE_START))
		return bytes;

	bytes->is_compressed = true;
	bytes->stream = ZSTD_createDCtx();
	bytes->unpacker = ZSTD_createDCtx();
	bytes->packer = ZSTD_createCCtx();
	if (!bytes->stream || !bytes->unpacker || !bytes->packer) {
		core_bytes_free(bytes);
		return NULL;
	}
	/* By default the window that zstd --long=31 asks for is refused. */
	ZSTD_DCtx_setParameter(bytes->stream, ZSTD_d_windowLogMax,
			       ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
	return bytes;
}

void core_bytes_free(struct core_bytes *bytes)
{
	if (!bytes)
		return;
	for (size_t i = 0; i < bytes->pieces.count; i++)
		free(bytes->pieces.items[i].packed);
	vector_deinit(&bytes->pieces);
	ZSTD_freeDCtx(bytes->stream);
	ZSTD_freeDCtx(bytes->unpacker);
	ZSTD_freeCCtx(bytes->packer);
	free(bytes);
}

/* Fills `plain` from the stream. Returns how much came. */
static size_t unpack_next(struct core_bytes *bytes)
{
	ZSTD_outBuffer output = { bytes->plain, PIECE_BYTES, 0 };

	while (!ZSTD_isError(ZSTD_decompressStream(bytes->stream, &output, &bytes->input)) &&
	       output.pos < output.size) {
		if (bytes->input.pos < bytes->input.size)
			continue;

		ssize_t size = pread(bytes->fd, bytes->input_bytes, sizeof(bytes->input_bytes),
				     (off_t)bytes->input_offset);
		if (size <= 0)
			break;
		bytes->input = (ZSTD_inBuffer){ bytes->input_bytes, size, 0 };
		bytes->input_offset += size;
	}
	return output.pos;
}

static bool keep_next(struct core_bytes *bytes)
{
	struct piece piece = { .size = unpack_next(bytes) };
	SCOPED(heap) void *packed = NULL;

	bytes->open_piece = bytes->pieces.count;
	bytes->has_ended = piece.size < PIECE_BYTES;
	if (bytes->plain[0] || memcmp(bytes->plain, bytes->plain + 1, PIECE_BYTES - 1) != 0) {
		size_t size = ZSTD_compressCCtx(bytes->packer, bytes->packed, sizeof(bytes->packed),
						bytes->plain, piece.size, 1);

		if (ZSTD_isError(size) || !(packed = malloc(size)))
			return false;
		piece.packed = memcpy(packed, bytes->packed, size);
		piece.packed_size = size;
		bytes->kept_bytes += size;
	}
	if (bytes->kept_bytes >> 30 >= CORE_MAX_KEPT_GIB || !vector_push(&bytes->pieces, piece))
		return false;
	packed = NULL;
	return true;
}

/* Brings the piece into `plain`, and returns its size. */
static size_t open_piece(struct core_bytes *bytes, uint64_t index)
{
	while (index >= bytes->pieces.count && !bytes->has_ended)
		if (!keep_next(bytes))
			bytes->has_ended = bytes->met_limit = true;
	if (index >= bytes->pieces.count)
		return 0;

	const struct piece *piece = &bytes->pieces.items[index];
	if (index != bytes->open_piece && piece->packed)
		ZSTD_decompressDCtx(bytes->unpacker, bytes->plain, PIECE_BYTES, piece->packed,
				    piece->packed_size);
	else if (index != bytes->open_piece)
		memset(bytes->plain, 0, PIECE_BYTES);
	bytes->open_piece = index;
	return piece->size;
}

size_t core_bytes_read(struct core_bytes *bytes, uint64_t offset, void *out, size_t size)
{
	size_t done = 0;

	if (!bytes->is_compressed) {
		ssize_t count = pread(bytes->fd, out, size, (off_t)offset);

		return count < 0 ? 0 : count;
	}
	if (offset >> 30 >= CORE_MAX_UNPACKED_GIB) {
		bytes->met_limit = true;
		return 0;
	}
	while (done < size) {
		size_t skip = (offset + done) % PIECE_BYTES;
		size_t held = open_piece(bytes, (offset + done) / PIECE_BYTES);
		if (held <= skip)
			break;

		size_t count = held - skip < size - done ? held - skip : size - done;
		memcpy((uint8_t *)out + done, bytes->plain + skip, count);
		done += count;
	}
	return done;
}

bool core_bytes_is_compressed(const struct core_bytes *bytes)
{
	return bytes->is_compressed;
}

bool core_bytes_met_limit(const struct core_bytes *bytes)
{
	return bytes->met_limit;
}

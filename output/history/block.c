#include "output/history/block.h"

#include <errno.h>
#include <zstd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/cursor.h"
#include "output/history/payload.h"

enum {
	CHECKED_HEADER_BYTES = BLOCK_HEADER_BYTES - 8
};

/* The header is a frame that zstd skips: its magic number, its length, then ours. */
const uint8_t block_signature[BLOCK_SIGNATURE_BYTES] = {
	0x5c, 0x2a, 0x4d, 0x18, BLOCK_HEADER_BYTES - 8, 0, 0, 0, 'c', 'a', 'i', 'r', 'n', 0
};

void block_codec_deinit(struct block_codec *codec)
{
	vector_deinit(&codec->block);
	byte_buffer_release(&codec->plain);
	ZSTD_freeCCtx(codec->compressor);
	ZSTD_freeDCtx(codec->decompressor);
	*codec = (struct block_codec){ 0 };
}

int block_codec_compress(struct block_codec *codec, int zstd_level, size_t header_bytes)
{
	size_t size = codec->plain.bytes.count, room = ZSTD_compressBound(size);

	codec->block.count = 0;
	if (codec->plain.failed)
		return -ENOMEM;
	if (room > BLOCK_MAX_BYTES)
		return -EFBIG;
	if (!codec->compressor)
		codec->compressor = ZSTD_createCCtx();
	if (!codec->compressor || !vector_reserve(&codec->block, header_bytes + room))
		return -ENOMEM;

	size_t compressed = ZSTD_compressCCtx(codec->compressor, codec->block.items + header_bytes,
					      room, codec->plain.bytes.items, size, zstd_level);
	if (ZSTD_isError(compressed))
		return -ENOMEM;
	codec->block.count = header_bytes + compressed;
	return 0;
}

int block_codec_decompress(struct block_codec *codec, const uint8_t *frame, size_t frame_bytes,
			   size_t plain_bytes)
{
	if (!codec->decompressor)
		codec->decompressor = ZSTD_createDCtx();
	if (!codec->decompressor || !vector_reserve(&codec->plain.bytes, plain_bytes))
		return -ENOMEM;
	if (ZSTD_decompressDCtx(codec->decompressor, codec->plain.bytes.items, plain_bytes, frame,
				frame_bytes) != plain_bytes)
		return -EBADMSG;
	codec->plain.bytes.count = plain_bytes;
	return 0;
}

static void write_header(const struct block_header *header, uint8_t *bytes)
{
	uint8_t *out = mempcpy(bytes, block_signature, sizeof(block_signature));

	out = store_le(out, header->version, 2);
	out = store_le(out, header->start_ms, 8);
	out = store_le(out, header->end_ms, 8);
	out = store_le(out, header->samples, 8);
	out = store_le(out, header->payload_bytes, 4);
	out = store_le(out, header->plain_bytes, 4);
	out = store_le(out, header->payload_checksum, 8);
	store_le(out, XXH3_64bits(bytes, CHECKED_HEADER_BYTES), 8);
}

bool block_header_parse(const uint8_t bytes[BLOCK_HEADER_BYTES], struct block_header *out)
{
	struct cursor cur = cursor_over(bytes, BLOCK_HEADER_BYTES);
	struct block_header header;

	cursor_bytes(&cur, sizeof(block_signature));
	header.version = cursor_le16(&cur);
	header.start_ms = (int64_t)cursor_le64(&cur);
	header.end_ms = (int64_t)cursor_le64(&cur);
	header.samples = cursor_le64(&cur);
	header.payload_bytes = cursor_le32(&cur);
	header.plain_bytes = cursor_le32(&cur);
	header.payload_checksum = cursor_le64(&cur);
	if (memcmp(bytes, block_signature, sizeof(block_signature)) != 0 ||
	    cursor_le64(&cur) != XXH3_64bits(bytes, CHECKED_HEADER_BYTES) ||
	    header.payload_bytes > BLOCK_MAX_BYTES || header.plain_bytes > BLOCK_MAX_BYTES ||
	    header.start_ms < 0 || header.start_ms > header.end_ms ||
	    header.end_ms > PAYLOAD_MAX_TIME_MS)
		return false;
	*out = header;
	return true;
}

bool block_version_is_known(const struct block_header *header)
{
	return header->version >= PAYLOAD_PLAIN && header->version <= PAYLOAD_NEWEST;
}

bool block_payload_is_intact(const struct block_header *header, const uint8_t *payload)
{
	return XXH3_64bits(payload, header->payload_bytes) == header->payload_checksum;
}

static void cover(struct block_header *header, int64_t start_ms, int64_t end_ms)
{
	if (start_ms < header->start_ms)
		header->start_ms = start_ms;
	if (end_ms > header->end_ms)
		header->end_ms = end_ms;
}

static struct block_header describe(const struct profile *profile)
{
	struct block_header header = { .version = payload_version(profile), .start_ms = INT64_MAX };

	for (size_t i = 0; i < profile->spans.count; i++)
		cover(&header, profile->spans.items[i].start_ms, profile->spans.items[i].end_ms);
	for (uint32_t id = 1; id <= profile->keys.count; id++) {
		int64_t time_ms = profile_time_of(profile, profile_key(profile, id)->tick);

		cover(&header, time_ms, time_ms + 1);
		header.samples += profile->values.items[id - 1].of[COLUMN_COUNT];
	}
	cover(&header, header.end_ms, header.end_ms);
	return header;
}

int block_encode(struct block_codec *codec, const struct profile *profile, int zstd_level)
{
	codec->plain.bytes.count = 0;
	codec->plain.failed = false;
	payload_write(profile, &codec->plain);

	int rc = block_codec_compress(codec, zstd_level, BLOCK_HEADER_BYTES);
	if (rc < 0)
		return rc;

	struct block_header header = describe(profile);
	header.payload_bytes = codec->block.count - BLOCK_HEADER_BYTES;
	header.plain_bytes = codec->plain.bytes.count;
	header.payload_checksum =
		XXH3_64bits(codec->block.items + BLOCK_HEADER_BYTES, header.payload_bytes);
	write_header(&header, codec->block.items);
	return 0;
}

int block_decode(struct block_codec *codec, const struct block_header *header,
		 const uint8_t *payload, struct profile *out)
{
	if (!block_version_is_known(header))
		return -ENOTSUP;
	if (!block_payload_is_intact(header, payload))
		return -EBADMSG;

	int rc = block_codec_decompress(codec, payload, header->payload_bytes, header->plain_bytes);
	if (rc < 0)
		return rc;
	return payload_read(codec->plain.bytes.items, header->plain_bytes, header->version, out);
}

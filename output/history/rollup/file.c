#include "output/history/rollup/file.h"

#include <errno.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/whole_io.h"
#include "output/history/payload.h"

enum {
	/* Raise it with any change to what a rollup means. The daemon then makes them all anew. */
	ROLLUP_VERSION = 1,
	ORIGIN_OFFSET = 32,
	CHECKSUM_OFFSET = 48,
};

static void put_header(const struct store_rollup *rollup, struct rollup_origin origin,
		       uint8_t bytes[ROLLUP_HEADER_BYTES])
{
	uint8_t *out = mempcpy(bytes, "cairnsum", 8);

	out = store_le(out, ROLLUP_VERSION, 2);
	out = store_le(out, PAYLOAD_NEWEST, 1);
	out = store_le(out, rollup->has_stacks, 1);
	out = store_le(out, rollup->step_ms, 4);
	out = store_le(out, rollup->start_ms, 8);
	out = store_le(out, rollup->end_ms, 8);
	out = store_le(out, origin.stamp, 8);
	store_le(out, origin.contents, 8);
}

static uint64_t checksum_of(const uint8_t *header, const struct byte_buffer *parts)
{
	return XXH3_64bits_withSeed(parts->bytes.items, parts->bytes.count,
				    XXH3_64bits(header, CHECKSUM_OFFSET));
}

int rollup_file_read_origin(int fd, const struct store_rollup *rollup, struct rollup_origin *out)
{
	uint8_t found[ROLLUP_HEADER_BYTES], expected[ROLLUP_HEADER_BYTES];
	struct cursor cur = cursor_over(found, sizeof(found));
	int rc = pread_whole(fd, found, sizeof(found), 0);
	if (rc < 0)
		return rc;

	put_header(rollup, (struct rollup_origin){ 0 }, expected);
	if (memcmp(cursor_bytes(&cur, ORIGIN_OFFSET), expected, ORIGIN_OFFSET) != 0)
		return -EBADMSG;
	out->stamp = cursor_le64(&cur);
	out->contents = cursor_le64(&cur);
	return 0;
}

int rollup_file_read_parts(int fd, const struct store_rollup *rollup, struct byte_buffer *out)
{
	uint8_t header[ROLLUP_HEADER_BYTES];
	struct cursor checksum = cursor_over(header + CHECKSUM_OFFSET, sizeof(uint64_t));

	if (rollup->file.bytes <= sizeof(header) || rollup->file.bytes > ROLLUP_MAX_BYTES)
		return -EBADMSG;

	size_t size = rollup->file.bytes - sizeof(header);
	if (!vector_reserve(&out->bytes, size))
		return -ENOMEM;
	out->bytes.count = size;

	int rc = pread_whole(fd, header, sizeof(header), 0);
	if (rc == 0)
		rc = pread_whole(fd, out->bytes.items, size, sizeof(header));
	return rc == 0 && cursor_le64(&checksum) != checksum_of(header, out) ? -EBADMSG : rc;
}

int rollup_file_write(int fd, const struct store_rollup *rollup, struct rollup_origin origin,
		      const struct byte_buffer *parts)
{
	uint8_t header[ROLLUP_HEADER_BYTES];

	put_header(rollup, origin, header);
	store_le(header + CHECKSUM_OFFSET, checksum_of(header, parts), 8);

	int rc = write_whole(fd, header, sizeof(header));
	return rc < 0 ? rc : write_whole(fd, parts->bytes.items, parts->bytes.count);
}

void rollup_part_put(struct block_codec *codec, enum rollup_part kind,
		     const struct byte_buffer *tasks, int zstd_level, struct byte_buffer *out)
{
	out->failed |= block_codec_compress(codec, zstd_level, 0) < 0 || (tasks && tasks->failed);
	put_varint(out, kind);
	put_varint(out, tasks ? tasks->bytes.count : 0);
	if (tasks)
		put_bytes(out, tasks->bytes.items, tasks->bytes.count);
	put_varint(out, codec->plain.bytes.count);
	put_varint(out, codec->block.count);
	put_bytes(out, codec->block.items, codec->block.count);
	codec->plain.bytes.count = 0;
}

bool rollup_part_next(struct cursor *parts, struct packed_part *out)
{
	uint64_t kind = cursor_uleb(parts);

	out->kind = kind < ROLLUP_PART_COUNT ? kind : ROLLUP_PART_COUNT;
	out->tasks = cursor_take(parts, cursor_uleb(parts));
	out->plain_bytes = cursor_uleb(parts);
	out->frame = cursor_take(parts, cursor_uleb(parts));
	return !parts->failed && kind < ROLLUP_PART_COUNT && out->plain_bytes <= BLOCK_MAX_BYTES;
}

int rollup_part_unpack(const struct packed_part *part, struct block_codec *codec,
		       struct cursor *out)
{
	int rc = block_codec_decompress(codec, part->frame.data, part->frame.size,
					part->plain_bytes);

	if (rc == 0)
		*out = cursor_over(codec->plain.bytes.items, codec->plain.bytes.count);
	return rc;
}

#include "output/history/segment.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/hash_map.h"
#include "base/scoped.h"
#include "base/whole_io.h"

enum {
	SEARCH_BYTES = 16 << 10,
	COMPACT_ZSTD_LEVEL = 6, /* The next level saves 1% of the size, and takes 3 MiB more. */
	/* A compacted block ends at whichever comes first. */
	COMPACT_BLOCK_MS = 5 * 60 * MS_PER_SECOND,
	COMPACT_BLOCK_ROWS = 512 << 10,
};

struct reader {
	int fd;
	uint64_t size;
	uint64_t offset;
	struct holes holes;
	struct block_header header; /* Of the block that ends at the offset. */
	struct segment_report report;
	VECTOR(uint8_t) payload;
	struct block_codec codec;
	struct profile block;
	struct hash_map checksums; /* Of the blocks that were merged. */
};

static int reader_init(struct reader *reader, int fd)
{
	struct stat status;

	*reader = (struct reader){ .fd = fd };
	profile_init(&reader->block);
	if (fstat(fd, &status) != 0)
		return -errno;
	reader->size = status.st_size;
	return 0;
}

static void reader_release(struct reader *reader)
{
	vector_deinit(&reader->payload);
	block_codec_deinit(&reader->codec);
	profile_deinit(&reader->block);
	hash_map_deinit(&reader->checksums);
}

/* Moves to the next signature after the offset, or to the end. */
static void skip_damage(struct reader *reader)
{
	uint8_t bytes[SEARCH_BYTES];

	for (reader->offset++; reader->offset < reader->size;
	     reader->offset += SEARCH_BYTES - BLOCK_SIGNATURE_BYTES) {
		ssize_t count = pread(reader->fd, bytes, sizeof(bytes), (off_t)reader->offset);
		const uint8_t *found =
			count > 0 ? memmem(bytes, count, block_signature, BLOCK_SIGNATURE_BYTES) :
				    NULL;

		if (found) {
			reader->offset += found - bytes;
			return;
		}
	}
}

static void cover(struct segment_report *report, const struct block_header *header)
{
	if (report->start_ms == report->end_ms || header->start_ms < report->start_ms)
		report->start_ms = header->start_ms;
	if (header->end_ms > report->end_ms)
		report->end_ms = header->end_ms;
}

static bool next_header(struct reader *reader)
{
	uint8_t bytes[BLOCK_HEADER_BYTES];
	bool in_damage = false;

	while (reader->offset < reader->size) {
		uint64_t left = reader->size - reader->offset;
		bool is_header =
			left >= sizeof(bytes) &&
			pread_whole(reader->fd, bytes, sizeof(bytes), reader->offset) == 0 &&
			block_header_parse(bytes, &reader->header);

		if (is_header && reader->header.payload_bytes <= left - sizeof(bytes)) {
			reader->offset += sizeof(bytes) + reader->header.payload_bytes;
			cover(&reader->report, &reader->header);
			return true;
		}
		skip_damage(reader);
		if (reader->offset >= reader->size && (is_header || left < sizeof(bytes)))
			reader->report.ends_early = true;
		else if (!in_damage)
			reader->report.damaged_blocks++;
		in_damage = true;
	}
	return false;
}

/* A payload holds its times, so only a copy can have the checksum of another. */
static int merge_unless_repeated(struct reader *reader, struct merger *merger)
{
	const struct selection *selection = &merger->selection;
	struct hash_slot seen = { reader->header.payload_checksum, .number = true };

	if (hash_map_get(&reader->checksums, seen.key).number) {
		reader->report.repeated_blocks++;
		return 0;
	}
	holes_cut(holes_between(reader->holes, reader->header.start_ms, reader->header.end_ms),
		  selection, &reader->block);
	if (!selection_spread_waits(selection, &reader->block))
		return -ENOMEM;
	return hash_map_put(&reader->checksums, seen) &&
			       merger_add(merger, &reader->block, NULL, 0) ?
		       0 :
		       -ENOMEM;
}

/* Fails only when memory runs out. A block that cannot be read is counted, and adds nothing. */
static int merge_block(struct reader *reader, struct merger *merger)
{
	size_t size = reader->header.payload_bytes;

	if (!vector_reserve(&reader->payload, size))
		return -ENOMEM;

	int rc = pread_whole(reader->fd, reader->payload.items, size, reader->offset - size);
	if (rc == 0)
		rc = block_decode(&reader->codec, &reader->header, reader->payload.items,
				  &reader->block);
	if (rc == 0)
		return merge_unless_repeated(reader, merger);
	if (rc == -ENOMEM)
		return rc;

	if (rc == -ENOTSUP) {
		reader->report.later_blocks++;
		return 0;
	}
	/* If it was cut short, the next one starts inside what its header claims. */
	reader->report.damaged_blocks++;
	reader->offset -= size + 1;
	skip_damage(reader);
	return 0;
}

int segment_read_around(int fd, struct holes holes, struct merger *merger,
			struct segment_report *out)
{
	SCOPED(reader) struct reader reader;
	int rc = reader_init(&reader, fd);

	reader.holes = holes;
	while (rc == 0 && next_header(&reader))
		if (merger && holes_leave_any(holes, &merger->selection, reader.header.start_ms,
					      reader.header.end_ms))
			rc = merge_block(&reader, merger);
	*out = reader.report;
	return rc;
}

int segment_read(int fd, struct merger *merger, struct segment_report *out)
{
	return segment_read_around(fd, (struct holes){ 0 }, merger, out);
}

int segment_survey(int fd, struct segment_report *out)
{
	return segment_read(fd, NULL, out);
}

static int write_merged(struct reader *reader, struct merger *merger, int output_fd)
{
	struct block_codec *codec = &reader->codec;
	int rc = block_encode(codec, merger->profile, COMPACT_ZSTD_LEVEL);

	merger_clear(merger);
	return rc < 0 ? rc : write_whole(output_fd, codec->block.items, codec->block.count);
}

static bool is_large_enough(const struct profile *merged, const struct block_header *next)
{
	return merged->spans.count > 0 &&
	       (merged->keys.count + merged->stacks.count >= COMPACT_BLOCK_ROWS ||
		llabs(next->start_ms - merged->spans.items[0].start_ms) >= COMPACT_BLOCK_MS);
}

int segment_compact(int fd, int output_fd)
{
	SCOPED(reader) struct reader reader;
	struct profile merged;
	struct merger merger;
	int rc = reader_init(&reader, fd);

	profile_init(&merged);
	merged.tick_ms = MS_PER_SECOND;
	merger_init(&merger, &merged, SELECT_ALL);
	while (rc == 0 && next_header(&reader)) {
		if (is_large_enough(&merged, &reader.header))
			rc = write_merged(&reader, &merger, output_fd);
		if (rc == 0)
			rc = merge_block(&reader, &merger);
	}
	if (rc == 0)
		rc = write_merged(&reader, &merger, output_fd);
	merger_deinit(&merger);
	profile_deinit(&merged);
	return segment_is_whole(&reader.report) ? rc : -EBADMSG;
}

#include "output/history/segment.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/scoped.h"
#include "base/whole_io.h"

enum {
	SEARCH_BYTES = 16 << 10,
	COMPACT_ZSTD_LEVEL = 6, /* The next level saves 1% of the size, and takes 3 MiB more. */
	/* A compacted block ends at whichever comes first. */
	COMPACT_BLOCK_MS = 5 * 60 * MS_PER_SECOND,
	COMPACT_BLOCK_ROWS = 512 << 10,
};

int segment_walk_init(struct segment_walk *walk, int fd, struct holes holes)
{
	struct stat status;

	*walk = (struct segment_walk){ .fd = fd, .holes = holes };
	if (fstat(fd, &status) != 0)
		return -errno;
	walk->size = status.st_size;
	return 0;
}

void segment_walk_release(struct segment_walk *walk)
{
	hash_map_deinit(&walk->checksums);
}

void block_reader_init(struct block_reader *reader)
{
	*reader = (struct block_reader){ 0 };
	profile_init(&reader->block);
}

void block_reader_release(struct block_reader *reader)
{
	vector_deinit(&reader->payload);
	block_codec_deinit(&reader->codec);
	profile_deinit(&reader->block);
}

/* Moves to the next signature after the offset, or to the end. */
static void skip_damage(struct segment_walk *walk)
{
	uint8_t bytes[SEARCH_BYTES];

	for (walk->offset++; walk->offset < walk->size;
	     walk->offset += SEARCH_BYTES - BLOCK_SIGNATURE_BYTES) {
		ssize_t count = pread(walk->fd, bytes, sizeof(bytes), (off_t)walk->offset);
		const uint8_t *found =
			count > 0 ? memmem(bytes, count, block_signature, BLOCK_SIGNATURE_BYTES) :
				    NULL;

		if (found) {
			walk->offset += found - bytes;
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

static bool next_header(struct segment_walk *walk)
{
	uint8_t bytes[BLOCK_HEADER_BYTES];
	bool in_damage = false;

	while (walk->offset < walk->size) {
		uint64_t left = walk->size - walk->offset;
		bool is_header = left >= sizeof(bytes) &&
				 pread_whole(walk->fd, bytes, sizeof(bytes), walk->offset) == 0 &&
				 block_header_parse(bytes, &walk->header);

		if (is_header && walk->header.payload_bytes <= left - sizeof(bytes)) {
			walk->offset += sizeof(bytes) + walk->header.payload_bytes;
			cover(&walk->report, &walk->header);
			return true;
		}
		skip_damage(walk);
		if (walk->offset >= walk->size && (is_header || left < sizeof(bytes)))
			walk->report.ends_early = true;
		else if (!in_damage)
			walk->report.damaged_blocks++;
		in_damage = true;
	}
	return false;
}

/* Returns 1 if the payload is one to merge, 0 if it has been counted as flawed, or -ENOMEM. */
static int fetch_payload(struct segment_walk *walk, struct block_reader *out)
{
	const struct block_header *header = &walk->header;
	struct hash_slot seen = { header->payload_checksum, .number = true };
	size_t size = header->payload_bytes;

	if (!block_version_is_known(header)) {
		walk->report.later_blocks++;
		return 0;
	}
	if (!vector_reserve(&out->payload, size))
		return -ENOMEM;
	if (pread_whole(walk->fd, out->payload.items, size, walk->offset - size) < 0 ||
	    !block_payload_is_intact(header, out->payload.items)) {
		/* If it was cut short, the next one starts inside what its header claims. */
		walk->report.damaged_blocks++;
		walk->offset -= size + 1;
		skip_damage(walk);
		return 0;
	}
	/* A payload holds its times, so only a copy can have the checksum of another. */
	if (hash_map_get(&walk->checksums, seen.key).number) {
		walk->report.repeated_blocks++;
		return 0;
	}
	out->header = *header;
	out->holes = holes_between(walk->holes, header->start_ms, header->end_ms);
	return hash_map_put(&walk->checksums, seen) ? 1 : -ENOMEM;
}

int segment_walk_next(struct segment_walk *walk, const struct selection *selection,
		      struct block_reader *out)
{
	int rc = 0;

	while (rc == 0 && next_header(walk))
		if (holes_leave_any(walk->holes, selection, walk->header.start_ms,
				    walk->header.end_ms))
			rc = fetch_payload(walk, out);
	return rc;
}

int block_reader_merge(struct block_reader *reader, struct merger *merger)
{
	int rc = block_decode(&reader->codec, &reader->header, reader->payload.items,
			      &reader->block);
	if (rc < 0)
		return rc;

	holes_cut(reader->holes, &merger->selection, &reader->block);
	return selection_spread_waits(&merger->selection, &reader->block) &&
			       merger_add(merger, &reader->block, NULL, 0) ?
		       0 :
		       -ENOMEM;
}

int segment_read(int fd, struct merger *merger, struct segment_report *out)
{
	SCOPED(segment_walk) struct segment_walk walk;
	SCOPED(block_reader) struct block_reader reader;
	int rc = segment_walk_init(&walk, fd, (struct holes){ 0 });

	block_reader_init(&reader);
	while (rc == 0 && (rc = segment_walk_next(&walk, &merger->selection, &reader)) > 0) {
		rc = block_reader_merge(&reader, merger);
		walk.report.damaged_blocks += rc == -EBADMSG;
		rc = rc == -EBADMSG ? 0 : rc;
	}
	*out = walk.report;
	return rc;
}

int segment_survey(int fd, struct segment_report *out)
{
	SCOPED(segment_walk) struct segment_walk walk;
	int rc = segment_walk_init(&walk, fd, (struct holes){ 0 });

	while (rc == 0 && next_header(&walk))
		continue;
	*out = walk.report;
	return rc;
}

static int write_merged(struct block_codec *codec, struct merger *merger, int output_fd)
{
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
	SCOPED(segment_walk) struct segment_walk walk;
	SCOPED(block_reader) struct block_reader reader;
	struct profile merged;
	struct merger merger;
	int rc = segment_walk_init(&walk, fd, (struct holes){ 0 });

	block_reader_init(&reader);
	profile_init(&merged);
	merged.tick_ms = MS_PER_SECOND;
	merger_init(&merger, &merged, SELECT_ALL);
	while (rc == 0 && (rc = segment_walk_next(&walk, &merger.selection, &reader)) > 0) {
		rc = is_large_enough(&merged, &reader.header) ?
			     write_merged(&reader.codec, &merger, output_fd) :
			     0;
		if (rc == 0)
			rc = block_reader_merge(&reader, &merger);
	}
	if (rc == 0)
		rc = write_merged(&reader.codec, &merger, output_fd);
	merger_deinit(&merger);
	profile_deinit(&merged);
	return segment_is_whole(&walk.report) ? rc : -EBADMSG;
}

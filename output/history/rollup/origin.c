#include "output/history/rollup/origin.h"

#include <errno.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/scoped.h"
#include "base/whole_io.h"

enum {
	READ_BYTES = 128 << 10
};

static uint64_t hash_name(const struct store_segment *segment, uint64_t seed)
{
	uint64_t name[] = { segment->number, segment->start_ms, segment->end_ms };

	return XXH3_64bits_withSeed(name, sizeof(name), seed);
}

uint64_t rollup_stamp(const struct store *store, const struct store_rollup *rollup)
{
	uint64_t hash = 0;

	for (const struct store_segment *segment = NULL;
	     (segment = store_next_source(store, rollup, segment));) {
		uint64_t facts[] = { segment->file.bytes, segment->file.changed_ns };

		hash = XXH3_64bits_withSeed(facts, sizeof(facts), hash_name(segment, hash));
	}
	return hash;
}

static int hash_segment(const struct store *store, const struct store_segment *segment,
			uint64_t *hash)
{
	SCOPED(fd) int fd = store_open_segment(store, segment);
	uint8_t bytes[READ_BYTES];
	int rc = fd < 0 ? fd : 0;

	*hash = hash_name(segment, *hash);
	for (uint64_t offset = 0; rc == 0 && offset < segment->file.bytes; offset += READ_BYTES) {
		uint64_t left = segment->file.bytes - offset;
		size_t size = left < READ_BYTES ? left : READ_BYTES;

		rc = pread_whole(fd, bytes, size, offset);
		if (rc == 0)
			*hash = XXH3_64bits_withSeed(bytes, size, *hash);
	}
	return rc;
}

int rollup_hash_contents(const struct store *store, const struct store_rollup *rollup,
			 uint64_t *out)
{
	uint64_t hash = 0;
	int rc = 0;

	for (const struct store_segment *segment = NULL;
	     rc == 0 && (segment = store_next_source(store, rollup, segment));)
		rc = hash_segment(store, segment, &hash);
	if (rc == 0)
		*out = hash;
	return rc;
}

bool rollup_is_current(const struct store *store, const struct store_rollup *rollup,
		       struct rollup_origin origin)
{
	uint64_t contents;

	return origin.stamp == rollup_stamp(store, rollup) ||
	       (rollup_hash_contents(store, rollup, &contents) == 0 && contents == origin.contents);
}

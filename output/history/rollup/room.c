#include "output/history/rollup/room.h"

#include <sys/statvfs.h>

#include "base/clock.h"
#include "output/history/rollup/file.h"

#define RECENT_MS (2 * HOUR_MS)

enum {
	SPARED_DISK_BYTES = 256 << 20,
	ALWAYS_WORTH_BYTES = 1 << 20, /* A quiet hour shrinks little, but its day shrinks much. */
	MAX_SHARE_OF_STORE = 8,
};

uint64_t rollup_worth_bytes(const struct store_writer *writer, const struct wanted_rollup *wanted)
{
	uint64_t share = writer->retention.max_bytes / MAX_SHARE_OF_STORE;
	uint64_t bytes = store_bytes_between(&writer->store, wanted->rollup.start_ms,
					     wanted->rollup.end_ms) /
			 wanted->min_shrinkage;

	if (bytes < ALWAYS_WORTH_BYTES)
		bytes = ALWAYS_WORTH_BYTES;
	if (bytes > ROLLUP_MAX_BYTES)
		bytes = ROLLUP_MAX_BYTES;
	return bytes < share ? bytes : share;
}

static uint64_t left_of(uint64_t bytes, uint64_t taken)
{
	return bytes > taken ? bytes - taken : 0;
}

/*
 * What the store can gain before retention removes a segment. Retention always keeps room for a
 * whole open segment, whatever its size is now.
 *
 * It removes whole segments, so even a full store has up to a segment's worth to spare. If rollups
 * took that after each removal, they would slowly replace the history. So it is held back.
 */
static uint64_t free_under_max_size(const struct store_writer *writer)
{
	const struct store *store = &writer->store;
	uint64_t max_bytes = writer->retention.max_bytes;
	uint64_t used = store_disk_bytes(store) + retention_segment_bytes(max_bytes);
	uint64_t largest_segment = 0;

	for (size_t i = 0; i < store->segments.count; i++) {
		const struct store_segment *segment = &store->segments.items[i];

		if (segment->is_open)
			used -= segment->file.disk_bytes;
		else if (segment->file.disk_bytes > largest_segment)
			largest_segment = segment->file.disk_bytes;
	}
	return left_of(max_bytes, used + largest_segment);
}

static void narrow(struct rollup_room *room, uint64_t bytes, enum shortage shortage)
{
	if (bytes < room->bytes)
		*room = (struct rollup_room){ bytes, shortage };
}

struct rollup_room rollup_room(const struct store_writer *writer,
			       const struct wanted_rollup *wanted, int64_t horizon_ms)
{
	const struct store_rollup *replaced = store_find_rollup(&writer->store, &wanted->rollup);
	struct rollup_room room = { rollup_worth_bytes(writer, wanted), SHORTAGE_NONE };
	struct statvfs disk;

	if (fstatvfs(writer->store.fd, &disk) != 0 || !disk.f_frsize)
		return (struct rollup_room){ 0, SHORTAGE_OF_DISK };
	narrow(&room, left_of(disk.f_bavail * disk.f_frsize, SPARED_DISK_BYTES), SHORTAGE_OF_DISK);
	if (wanted->rollup.end_ms > horizon_ms - RECENT_MS)
		return room;

	/* A file takes whole blocks. */
	uint64_t free_bytes = free_under_max_size(writer) / disk.f_frsize * disk.f_frsize;
	narrow(&room, free_bytes + (replaced ? replaced->file.disk_bytes : 0),
	       SHORTAGE_OF_MAX_SIZE);
	return room;
}

#include "output/history/disk_use.h"

#include "base/clock.h"
#include "base/scoped.h"

enum {
	RECENT_MS = DAY_SECONDS * MS_PER_SECOND
};

uint64_t *store_disk_use(const struct store *store)
{
	uint64_t *bytes = calloc(store->segments.count + 1, sizeof(*bytes));

	for (size_t i = 0; bytes && i < store->segments.count; i++)
		bytes[i] = store->segments.items[i].file.disk_bytes;
	for (size_t i = 0; bytes && i < store->rollups.count; i++) {
		const struct store_rollup *rollup = &store->rollups.items[i];
		const struct store_segment *first = store_next_source(store, rollup, NULL);

		if (first)
			bytes[first - store->segments.items] += rollup->file.disk_bytes;
	}
	return bytes;
}

struct store_growth store_growth(const struct store *store)
{
	SCOPED(heap) uint64_t *disk_bytes = store_disk_use(store);
	bool has_closed = store_first_closed_ms(store) != INT64_MAX;
	uint64_t bytes = 0;
	int64_t length_ms = 0;

	for (size_t i = store->segments.count; disk_bytes && length_ms < RECENT_MS && i-- > 0;) {
		const struct store_segment *segment = &store->segments.items[i];

		if (segment->is_open && has_closed)
			continue;

		struct store_extent extent = store_segment_extent(store, segment);
		length_ms += extent.end_ms - extent.start_ms;
		bytes += segment->is_open ? segment->file.bytes : disk_bytes[i];
	}
	return (struct store_growth){
		length_ms > 0 ? (double)bytes * MS_PER_SECOND / (double)length_ms : 0, has_closed
	};
}

struct rollup_use store_rollup_use(const struct store *store)
{
	struct rollup_use use = { 0 };
	size_t closed = 0, rolled_up = 0;

	for (size_t i = 0; i < store->rollups.count; i++)
		use.disk_bytes += store->rollups.items[i].file.disk_bytes;
	for (size_t i = 0; i < store->segments.count; i++) {
		const struct store_segment *segment = &store->segments.items[i];
		int64_t start_ms = segment->start_ms - segment->start_ms % HOUR_MS;
		struct store_rollup hour = { start_ms, start_ms + HOUR_MS, HOUR_MS,
					     .has_stacks = true };

		if (segment->is_open)
			continue;
		closed++;
		if (store_find_rollup(store, &hour))
			rolled_up++;
		else
			use.missing_ms += segment->end_ms - segment->start_ms;
	}
	use.share = closed ? (double)rolled_up / (double)closed : 0;
	return use;
}

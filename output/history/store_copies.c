#include "output/history/store_copies.h"

#include "base/clock.h"
#include "base/scoped.h"

/* Both segments are read into one profile, so that equal samples get the same key. */
struct pair {
	struct profile profile;
	struct merger merger;
	VECTOR(struct profile_value) holders_values;
};

static void pair_release(struct pair *pair)
{
	merger_deinit(&pair->merger);
	profile_deinit(&pair->profile);
	vector_deinit(&pair->holders_values);
}

/* Gives the time from its first span to its last, or an empty one if it cannot be read. */
static struct profile_span add_segment(struct pair *pair, const struct store *store,
				       const struct store_segment *segment)
{
	SCOPED(fd) int fd = store_open_segment(store, segment);
	struct segment_report report;

	pair->profile.spans.count = 0;
	if (fd < 0 || segment_read(fd, &pair->merger, &report) < 0 || !pair->profile.spans.count)
		return (struct profile_span){ 0 };

	const struct profile_span *spans = pair->profile.spans.items;
	return (struct profile_span){ spans[0].start_ms,
				      spans[pair->profile.spans.count - 1].end_ms, 0 };
}

static bool has_samples_of(const struct store *store, const struct store_segment *holder,
			   const struct store_segment *segment)
{
	SCOPED(pair) struct pair pair = { 0 };

	profile_init(&pair.profile);
	pair.profile.tick_ms = MS_PER_SECOND;
	merger_init(&pair.merger, &pair.profile, SELECT_ALL);

	struct profile_span outer = add_segment(&pair, store, holder);
	size_t count = pair.profile.values.count;
	for (size_t i = 0; i < count; i++)
		if (!vector_push(&pair.holders_values, pair.profile.values.items[i]))
			return false;

	/* A copy may lack one end, but the other is the original's to the millisecond. */
	struct profile_span inner = add_segment(&pair, store, segment);
	if (!inner.end_ms || inner.start_ms < outer.start_ms || inner.end_ms > outer.end_ms ||
	    (inner.start_ms != outer.start_ms && inner.end_ms != outer.end_ms) ||
	    pair.profile.values.count > count)
		return false;
	for (size_t i = 0; i < count; i++)
		if (pair.profile.values.items[i].of[COLUMN_COUNT] >
		    2 * pair.holders_values.items[i].of[COLUMN_COUNT])
			return false;
	return true;
}

/* A closed segment's times are rounded outwards to seconds, and an open one's are not. */
static bool lies_within(struct store_extent inner, struct store_extent outer)
{
	return inner.start_ms + MS_PER_SECOND > outer.start_ms &&
	       inner.end_ms - MS_PER_SECOND < outer.end_ms;
}

bool copy_finder_init(struct copy_finder *finder, const struct store *store)
{
	*finder = (struct copy_finder){ .store = store };
	for (size_t i = 0; i < store->segments.count; i++)
		if (!vector_push(&finder->extents,
				 store_segment_extent(store, &store->segments.items[i])))
			return false;
	return true;
}

void copy_finder_release(struct copy_finder *finder)
{
	vector_deinit(&finder->extents);
}

const struct store_segment *copy_finder_original(const struct copy_finder *finder, size_t index)
{
	const struct store *store = finder->store;
	const struct store_segment *segment = &store->segments.items[index];
	const struct store_extent *extents = finder->extents.items;

	for (size_t i = 0; i < store->segments.count; i++) {
		const struct store_segment *other = &store->segments.items[i];

		if (other != segment && lies_within(extents[index], extents[i]) &&
		    has_samples_of(store, other, segment) &&
		    (other < segment || !has_samples_of(store, segment, other)))
			return other;
	}
	return NULL;
}

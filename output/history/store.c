#include "output/history/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/scoped.h"
#include "output/history/payload.h"

void store_segment_name(const struct store_segment *segment, char name[SEGMENT_NAME_SIZE])
{
	if (segment->is_open)
		snprintf(name, SEGMENT_NAME_SIZE, "%010" PRIu64 "-open.zst", segment->number);
	else
		snprintf(name, SEGMENT_NAME_SIZE, "%010" PRIu64 "-%" PRId64 "-%" PRId64 ".zst",
			 segment->number, segment->start_ms / MS_PER_SECOND,
			 (segment->end_ms + MS_PER_SECOND - 1) / MS_PER_SECOND);
}

void store_rollup_name(const struct store_rollup *rollup, char name[SEGMENT_NAME_SIZE])
{
	snprintf(name, SEGMENT_NAME_SIZE, "%" PRId64 "-%" PRId64 "-%" PRId64 ".%s",
		 rollup->start_ms / MS_PER_SECOND, rollup->end_ms / MS_PER_SECOND,
		 rollup->step_ms / MS_PER_SECOND, rollup->has_stacks ? "stacks" : "totals");
}

static int64_t parse_time(struct cursor *cur)
{
	uint64_t seconds = cursor_digits(cur, 10);

	return seconds <= PAYLOAD_MAX_TIME_MS / MS_PER_SECOND + 1 ?
		       (int64_t)seconds * MS_PER_SECOND :
		       0;
}

static bool parse_segment_name(const char *name, struct store_segment *out)
{
	struct cursor cur = cursor_over(name, strlen(name));
	char expected[SEGMENT_NAME_SIZE];

	*out = (struct store_segment){ .number = cursor_digits(&cur, 10) };
	cursor_expect(&cur, "-");
	out->is_open = cursor_accept(&cur, "open");
	if (!out->is_open) {
		out->start_ms = parse_time(&cur);
		cursor_expect(&cur, "-");
		out->end_ms = parse_time(&cur);
	}
	store_segment_name(out, expected);
	return strcmp(name, expected) == 0;
}

static bool parse_rollup_name(const char *name, struct store_rollup *out)
{
	struct cursor cur = cursor_over(name, strlen(name));
	char expected[SEGMENT_NAME_SIZE];

	*out = (struct store_rollup){ .start_ms = parse_time(&cur) };
	cursor_expect(&cur, "-");
	out->end_ms = parse_time(&cur);
	cursor_expect(&cur, "-");
	out->step_ms = parse_time(&cur);
	out->has_stacks = cursor_accept(&cur, ".stacks");
	store_rollup_name(out, expected);
	return strcmp(name, expected) == 0 && out->start_ms < out->end_ms &&
	       out->end_ms - out->start_ms <= UINT32_MAX && out->step_ms > 0 &&
	       out->start_ms % out->step_ms == 0 && out->end_ms % out->step_ms == 0;
}

static int compare_segments(const void *left, const void *right)
{
	const struct store_segment *a = left, *b = right;

	return a->number != b->number ? compare_u64(a->number, b->number) : a->is_open - b->is_open;
}

static int open_named(const struct store *store, const char *name)
{
	int fd = openat(store->fd, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	return fd < 0 ? -errno : fd;
}

static int open_by_name(const struct store *store, const struct store_segment *segment)
{
	char name[SEGMENT_NAME_SIZE];

	store_segment_name(segment, name);
	return open_named(store, name);
}

/*
 * A copy that was updated file by file can have a segment under both of its names. An open segment
 * that begins after the closed one has ended shares only its number.
 */
static bool is_stale_name(const struct store *store, const struct store_segment *segment,
			  const struct store_segment *previous)
{
	if (!segment->is_open || segment->number != previous->number)
		return false;

	uint8_t bytes[BLOCK_HEADER_BYTES];
	struct block_header first;
	SCOPED(fd) int fd = open_by_name(store, segment);
	/* The time in a name is rounded to a second. */
	return pread(fd, bytes, sizeof(bytes), 0) != sizeof(bytes) ||
	       !block_header_parse(bytes, &first) ||
	       first.start_ms + MS_PER_SECOND < previous->end_ms;
}

static void drop_stale_names(struct store *store)
{
	struct store_segment *segments = store->segments.items;
	size_t kept = 0;

	for (size_t i = 0; i < store->segments.count; i++)
		if (!kept || !is_stale_name(store, &segments[i], &segments[kept - 1]))
			segments[kept++] = segments[i];
	store->segments.count = kept;
}

static void bound_times(struct store *store)
{
	struct store_segment *segments = store->segments.items;
	int64_t latest_ms = 0, earliest_ms = INT64_MAX;

	for (size_t i = 0; i < store->segments.count; i++) {
		if (segments[i].end_ms > latest_ms)
			latest_ms = segments[i].end_ms;
		segments[i].latest_end_ms = latest_ms;
	}
	for (size_t i = store->segments.count; i-- > 0;) {
		if (!segments[i].is_open && segments[i].start_ms < earliest_ms)
			earliest_ms = segments[i].start_ms;
		segments[i].earliest_start_ms = earliest_ms;
	}
}

static struct store_file describe_file(const struct store *store, const char *name)
{
	struct stat status = { 0 };

	fstatat(store->fd, name, &status, 0);
	return (struct store_file){ status.st_size, (uint64_t)status.st_blocks * 512,
				    timespec_ns(status.st_ctim) };
}

/* Returns false when memory runs out. */
static bool list_file(struct store *store, const char *name)
{
	struct store_segment segment;
	struct store_rollup rollup;

	if (parse_segment_name(name, &segment)) {
		segment.file = describe_file(store, name);
		return vector_push(&store->segments, segment);
	}
	if (parse_rollup_name(name, &rollup)) {
		rollup.file = describe_file(store, name);
		return vector_push(&store->rollups, rollup);
	}
	return true;
}

int store_list(struct store *store)
{
	SCOPED(fd) int fd = openat(store->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	SCOPED(directory) DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	if (!directory)
		return -errno;

	fd_move(&fd);
	store->segments.count = store->rollups.count = 0;
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (!list_file(store, entry->d_name))
			return -ENOMEM;
	vector_sort(&store->segments, compare_segments);
	vector_sort(&store->rollups, compare_keys);
	drop_stale_names(store);
	bound_times(store);
	return 0;
}

int store_init(struct store *store, const char *path, struct error *err)
{
	*store = (struct store){ .fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) };

	int rc = store->fd < 0 ? -errno : store_list(store);
	if (rc == -ENOENT)
		return error_set(
			err, rc,
			"there is no history in '%s'; start the service (systemctl start cairn), or name the place with --store",
			path);
	if (rc == -EACCES)
		return error_set(err, rc,
				 "no permission to read '%s'; use sudo, or join the group cairn",
				 path);
	if (rc < 0)
		return error_set(err, rc, "cannot read '%s': %s; --store takes a store's directory",
				 path, strerror(-rc));
	return 0;
}

void store_deinit(struct store *store)
{
	fd_release(&store->fd);
	vector_deinit(&store->segments);
	vector_deinit(&store->rollups);
}

static int open_segment(const struct store *store, const struct store_segment *segment)
{
	struct store present = { .fd = store->fd };
	int fd = open_by_name(store, segment);
	/* The writer may have closed it, and so renamed it, since it was listed. */
	if (fd == -ENOENT && segment->is_open && store_list(&present) == 0)
		for (size_t i = 0; i < present.segments.count && fd < 0; i++)
			if (present.segments.items[i].number == segment->number)
				fd = open_by_name(store, &present.segments.items[i]);
	vector_deinit(&present.segments);
	vector_deinit(&present.rollups);
	return fd;
}

int store_open_file(const struct store *store, size_t index)
{
	char name[SEGMENT_NAME_SIZE];

	if (store->open_file)
		return store->open_file(store->context, index);
	if (index < store->segments.count)
		return open_segment(store, &store->segments.items[index]);
	store_rollup_name(&store->rollups.items[index - store->segments.count], name);
	return open_named(store, name);
}

int store_open_segment(const struct store *store, const struct store_segment *segment)
{
	return store_open_file(store, segment - store->segments.items);
}

int store_open_rollup(const struct store *store, const struct store_rollup *rollup)
{
	return store_open_file(store, store->segments.count + (rollup - store->rollups.items));
}

/* All segments before the one at this index have ended by the time. */
static size_t count_ended_by(const struct store *store, int64_t time_ms)
{
	size_t low = 0, high = store->segments.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (store->segments.items[middle].latest_end_ms <= time_ms)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct store_segment *store_next_overlapping(const struct store *store, int64_t start_ms,
						   int64_t end_ms,
						   const struct store_segment *previous)
{
	const struct store_segment *segments = store->segments.items;

	for (size_t i = previous ? (size_t)(previous - segments) + 1 :
				   count_ended_by(store, start_ms);
	     i < store->segments.count && segments[i].earliest_start_ms < end_ms; i++)
		if (store_segment_overlaps(&segments[i], start_ms, end_ms))
			return &segments[i];
	return NULL;
}

const struct store_rollup *store_find_rollup(const struct store *store,
					     const struct store_rollup *wanted)
{
	const struct store_rollup *rollups = store->rollups.items;

	for (size_t i = count_keys_up_to(rollups, store->rollups.count, sizeof(*rollups),
					 wanted->start_ms);
	     i-- > 0 && rollups[i].start_ms == wanted->start_ms;)
		if (rollups[i].end_ms == wanted->end_ms && rollups[i].step_ms == wanted->step_ms &&
		    rollups[i].has_stacks == wanted->has_stacks)
			return &rollups[i];
	return NULL;
}

uint64_t store_disk_bytes(const struct store *store)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < store->segments.count; i++)
		bytes += store->segments.items[i].file.disk_bytes;
	for (size_t i = 0; i < store->rollups.count; i++)
		bytes += store->rollups.items[i].file.disk_bytes;
	return bytes;
}

int64_t store_first_closed_ms(const struct store *store)
{
	return store->segments.count ? store->segments.items[0].earliest_start_ms : INT64_MAX;
}

uint64_t store_bytes_between(const struct store *store, int64_t start_ms, int64_t end_ms)
{
	uint64_t bytes = 0;

	for (const struct store_segment *segment = NULL;
	     (segment = store_next_overlapping(store, start_ms, end_ms, segment));)
		bytes += segment->file.bytes;
	return bytes;
}

struct store_extent store_segment_extent(const struct store *store,
					 const struct store_segment *segment)
{
	struct segment_report times = { .start_ms = segment->start_ms, .end_ms = segment->end_ms };
	SCOPED(fd) int fd = segment->is_open ? store_open_segment(store, segment) : -1;

	if (fd >= 0)
		segment_survey(fd, &times);
	return (struct store_extent){ times.start_ms, times.end_ms, segment->file.disk_bytes };
}

struct store_extent store_extent(const struct store *store)
{
	struct store_extent extent = { .disk_bytes = store_disk_bytes(store) };

	for (size_t i = 0; i < store->segments.count; i++) {
		struct store_extent times = store_segment_extent(store, &store->segments.items[i]);

		if (times.start_ms == times.end_ms)
			continue;
		if (extent.start_ms == extent.end_ms || times.start_ms < extent.start_ms)
			extent.start_ms = times.start_ms;
		if (times.end_ms > extent.end_ms)
			extent.end_ms = times.end_ms;
	}
	return extent;
}

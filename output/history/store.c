#include "output/history/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/scoped.h"
#include "output/history/payload.h"
#include "output/history/store_copies.h"

void store_segment_name(const struct store_segment *segment, char name[SEGMENT_NAME_SIZE])
{
	if (segment->is_open)
		snprintf(name, SEGMENT_NAME_SIZE, "%010" PRIu64 "-open.zst", segment->number);
	else
		snprintf(name, SEGMENT_NAME_SIZE, "%010" PRIu64 "-%" PRId64 "-%" PRId64 ".zst",
			 segment->number, segment->start_ms / MS_PER_SECOND,
			 (segment->end_ms + MS_PER_SECOND - 1) / MS_PER_SECOND);
}

static int64_t parse_time(struct cursor *cur)
{
	uint64_t seconds = cursor_digits(cur, 10);

	return seconds <= PAYLOAD_MAX_TIME_MS / MS_PER_SECOND + 1 ?
		       (int64_t)seconds * MS_PER_SECOND :
		       0;
}

static bool parse_name(const char *name, struct store_segment *out)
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

static int compare_segments(const void *left, const void *right)
{
	const struct store_segment *a = left, *b = right;

	return a->number != b->number ? compare_u64(a->number, b->number) : a->is_open - b->is_open;
}

static int open_by_name(const struct store *store, const struct store_segment *segment)
{
	char name[SEGMENT_NAME_SIZE];

	store_segment_name(segment, name);
	int fd = openat(store->fd, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd < 0 ? -errno : fd;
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

int store_list(struct store *store)
{
	SCOPED(fd) int fd = openat(store->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	SCOPED(directory) DIR *directory = fd < 0 ? NULL : fdopendir(fd);
	if (!directory)
		return -errno;

	fd_move(&fd);
	store->segments.count = 0;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		struct store_segment segment;
		struct stat status = { 0 };

		if (!parse_name(entry->d_name, &segment))
			continue;
		fstatat(store->fd, entry->d_name, &status, 0);
		segment.disk_bytes = (uint64_t)status.st_blocks * 512;
		if (!vector_push(&store->segments, segment))
			return -ENOMEM;
	}
	vector_sort(&store->segments, compare_segments);
	drop_stale_names(store);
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
}

int store_open_segment(const struct store *store, const struct store_segment *segment)
{
	if (store->open_segment)
		return store->open_segment(store->context, segment - store->segments.items);

	struct store present = { .fd = store->fd };
	int fd = open_by_name(store, segment);
	/* The writer may have closed it, and so renamed it, since it was listed. */
	if (fd == -ENOENT && segment->is_open && store_list(&present) == 0)
		for (size_t i = 0; i < present.segments.count && fd < 0; i++)
			if (present.segments.items[i].number == segment->number)
				fd = open_by_name(store, &present.segments.items[i]);
	vector_deinit(&present.segments);
	return fd;
}

struct store_extent store_segment_extent(const struct store *store,
					 const struct store_segment *segment)
{
	struct segment_report times = { .start_ms = segment->start_ms, .end_ms = segment->end_ms };
	SCOPED(fd) int fd = segment->is_open ? store_open_segment(store, segment) : -1;

	if (fd >= 0)
		segment_survey(fd, &times);
	return (struct store_extent){ times.start_ms, times.end_ms, segment->disk_bytes };
}

struct store_extent store_extent(const struct store *store)
{
	struct store_extent extent = { 0 };

	for (size_t i = 0; i < store->segments.count; i++) {
		struct store_extent times = store_segment_extent(store, &store->segments.items[i]);

		extent.disk_bytes += times.disk_bytes;
		if (times.start_ms == times.end_ms)
			continue;
		if (extent.start_ms == extent.end_ms || times.start_ms < extent.start_ms)
			extent.start_ms = times.start_ms;
		if (times.end_ms > extent.end_ms)
			extent.end_ms = times.end_ms;
	}
	return extent;
}

struct reading {
	const struct store *store;
	struct merger *merger;
	segment_handler *handle;
	void *context;
	const struct copy_finder *copies;
	pthread_mutex_t handler_lock;
	atomic_size_t next;
	atomic_bool is_out_of_memory;
};

static void *read_segments(void *context)
{
	struct reading *reading = context;
	struct merger *merger = reading->merger;

	for (size_t i; !reading->is_out_of_memory &&
		       (i = reading->next++) < reading->store->segments.count;) {
		const struct store_segment *segment = &reading->store->segments.items[i];
		struct segment_report report = { 0 };

		if (!segment->is_open &&
		    !selection_needs(&merger->selection, segment->start_ms, segment->end_ms))
			continue;

		SCOPED(fd)
		int fd = copy_finder_original(reading->copies, i) ?
				 -EEXIST :
				 store_open_segment(reading->store, segment);
		int rc = fd < 0 ? fd : segment_read(fd, merger, &report);
		pthread_mutex_lock(&reading->handler_lock);
		if (rc == -ENOMEM)
			reading->is_out_of_memory = true;
		/* One that retention has just removed is a gap like any other. */
		else if (rc != -ENOENT)
			reading->handle(reading->context, segment, rc, &report);
		pthread_mutex_unlock(&reading->handler_lock);
	}
	return NULL;
}

int store_read(const struct store *store, struct merger *merger, enum store_order order,
	       segment_handler *handle, void *context)
{
	SCOPED(copy_finder) struct copy_finder copies;
	if (!copy_finder_init(&copies, store))
		return -ENOMEM;

	struct reading reading = { store,   merger,  handle,
				   context, &copies, .handler_lock = PTHREAD_MUTEX_INITIALIZER };
	pthread_t helper;
	/* One thread decodes while the other merges. A third would only wait. */
	bool has_helper = order == STORE_ANY_ORDER &&
			  pthread_create(&helper, NULL, read_segments, &reading) == 0;

	read_segments(&reading);
	if (has_helper)
		pthread_join(helper, NULL);
	return reading.is_out_of_memory ? -ENOMEM : 0;
}

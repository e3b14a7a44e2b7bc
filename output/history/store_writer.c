#include "output/history/store_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/scoped.h"
#include "base/whole_io.h"
#include "output/history/disk_use.h"

#define STATUS_FILE "status.json"
#define COMPACTING_FILE "compacting"

enum {
	DIRECTORY_MODE = 0750,
	FILE_MODE = 0640,
	MAX_SEGMENT_MS = 10 * 60 * MS_PER_SECOND,
	MAX_SEGMENT_BYTES = 16 << 20,
	MIN_SEGMENTS = 8, /* Retention removes whole ones, so each is at most this share. */
};

/* The group and the mode are set whatever the umask. A file system may have neither. */
static void share_with_group(int fd, gid_t group, mode_t mode)
{
	(void)!fchown(fd, -1, group);
	fchmod(fd, mode);
}

static int create_file(const struct store_writer *writer, const char *name, int flags)
{
	int fd = openat(writer->store.fd, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC | flags,
			FILE_MODE);

	if (fd < 0)
		return -errno;
	share_with_group(fd, writer->group, FILE_MODE);
	return fd;
}

int store_writer_create(const struct store_writer *writer, const char *name)
{
	return create_file(writer, name, O_TRUNC);
}

static int cannot_write(const char *path, int number, struct error *err)
{
	return error_set(err, -number, "cannot keep history in '%s': %s; %s", path,
			 strerror(number),
			 number == ENOENT ? "create its parent, or choose another --store" :
					    "choose another --store");
}

static int take_store(struct store_writer *writer, struct error *err)
{
	const char *path = writer->path;
	bool is_new = mkdir(path, DIRECTORY_MODE) == 0;
	if (!is_new && errno != EEXIST)
		return cannot_write(path, errno, err);

	int rc = store_init(&writer->store, path, NULL);
	SCOPED(fd) int status_fd = rc < 0 ? rc : create_file(writer, STATUS_FILE, 0);
	if (status_fd < 0)
		return cannot_write(path, -status_fd, err);
	if (is_new)
		share_with_group(writer->store.fd, writer->group, DIRECTORY_MODE);

	/* Unlike flock's, this lock can be seen without being taken, and no child inherits it. */
	if (fcntl(status_fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK }) != 0)
		return error_set(
			err, -EBUSY,
			"another cairn daemon is writing to '%s'; stop it, or choose another --store",
			path);
	writer->status_fd = fd_move(&status_fd);
	return 0;
}

int store_writer_init(struct store_writer *writer, const char *path, gid_t group, struct error *err)
{
	*writer = (struct store_writer){
		.path = path, .store.fd = -1, .group = group, .status_fd = -1, .fd = -1
	};
	return take_store(writer, err);
}

void store_writer_deinit(struct store_writer *writer)
{
	fd_release(&writer->fd);
	fd_release(&writer->status_fd);
	store_deinit(&writer->store);
}

int store_open_status(const struct store *store, bool *has_writer)
{
	int fd = openat(store->fd, STATUS_FILE, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	int rc = fd < 0 ? -errno : fd;
	struct flock lock = { .l_type = F_RDLCK };

	*has_writer = fd >= 0 && fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
	return rc;
}

static int open_new_segment(struct store_writer *writer)
{
	struct store *store = &writer->store;
	char name[SEGMENT_NAME_SIZE];
	int rc = store_list(store);
	if (rc < 0)
		return rc;

	size_t count = store->segments.count;
	uint64_t last = count ? store->segments.items[count - 1].number : 0;
	writer->segment = (struct store_segment){ .number = last + 1, .is_open = true };
	writer->segment_bytes = 0;
	store_segment_name(&writer->segment, name);
	rc = create_file(writer, name, O_EXCL | O_APPEND);
	if (rc < 0)
		return rc;

	writer->fd = rc;
	fsync(store->fd);
	return 0;
}

static bool was_deleted(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && status.st_nlink == 0;
}

/* On a full disk, people empty or remove the directory. The lock goes with the status file. */
static int mend_deletions(struct store_writer *writer)
{
	if (writer->fd >= 0 && was_deleted(writer->fd))
		fd_release(&writer->fd);
	if (writer->status_fd >= 0 && !was_deleted(writer->status_fd))
		return 0;
	store_writer_deinit(writer);
	return take_store(writer, NULL);
}

static int append(struct store_writer *writer, const uint8_t *block, size_t size)
{
	struct block_header header;

	if (size < BLOCK_HEADER_BYTES || !block_header_parse(block, &header) ||
	    header.payload_bytes != size - BLOCK_HEADER_BYTES ||
	    !block_payload_is_intact(&header, block + BLOCK_HEADER_BYTES))
		return -EBADMSG;

	int rc = mend_deletions(writer);
	/* Who follows a segment by its times would miss what came after the clock was set back. */
	if (header.start_ms + SEGMENT_MAX_OVERLAP_MS < writer->segment.end_ms)
		fd_release(&writer->fd);
	if (rc == 0 && writer->fd < 0)
		rc = open_new_segment(writer);
	if (rc < 0)
		return rc;

	/* A block without samples is not worth waking the disk for. */
	rc = write_whole(writer->fd, block, size);
	if (rc == 0 && header.samples && fdatasync(writer->fd) != 0)
		rc = -errno;
	if (rc < 0) {
		(void)!ftruncate(writer->fd, (off_t)writer->segment_bytes);
		return rc;
	}

	if (!writer->segment_bytes || header.start_ms < writer->segment.start_ms)
		writer->segment.start_ms = header.start_ms;
	if (header.end_ms > writer->segment.end_ms)
		writer->segment.end_ms = header.end_ms;
	writer->segment_bytes += size;
	return 0;
}

int store_writer_append(struct store_writer *writer, const uint8_t *block, size_t size)
{
	struct store *store = &writer->store;
	int rc = append(writer, block, size);

	if ((rc != -ENOSPC && rc != -EDQUOT) || store_list(store) < 0 || !store->rollups.count)
		return rc;
	for (; store->rollups.count; store->rollups.count--)
		store_writer_remove_rollup(writer, &store->rollups.items[store->rollups.count - 1]);
	return append(writer, block, size);
}

uint64_t retention_segment_bytes(uint64_t max_bytes)
{
	uint64_t share = max_bytes / MIN_SEGMENTS;

	return share < MAX_SEGMENT_BYTES ? share : MAX_SEGMENT_BYTES;
}

bool store_writer_segment_is_full(const struct store_writer *writer)
{
	int64_t length_ms = writer->segment.end_ms - writer->segment.start_ms;

	return writer->fd >= 0 &&
	       (writer->segment_bytes >= retention_segment_bytes(writer->retention.max_bytes) ||
		length_ms >= MAX_SEGMENT_MS ||
		length_ms >= writer->retention.max_age_ms / MIN_SEGMENTS);
}

/* If anything fails, the segment stays as it is, which is only larger. */
static void compact(struct store_writer *writer, int fd, const char *name)
{
	int directory = writer->store.fd;
	SCOPED(fd) int output_fd = store_writer_create(writer, COMPACTING_FILE);

	if (output_fd < 0 || writer->compact(fd, output_fd) < 0 || fdatasync(output_fd) != 0 ||
	    renameat(directory, COMPACTING_FILE, directory, name) != 0)
		unlinkat(directory, COMPACTING_FILE, 0);
}

static void close_segment(struct store_writer *writer, struct store_segment segment)
{
	int directory = writer->store.fd;
	char open_name[SEGMENT_NAME_SIZE], name[SEGMENT_NAME_SIZE];
	struct segment_report report;
	struct stat status;

	store_segment_name(&segment, open_name);
	SCOPED(fd) int fd = openat(directory, open_name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (fd < 0 || fstat(fd, &status) != 0 || segment_survey(fd, &report) < 0)
		return;
	if (status.st_size == 0) {
		unlinkat(directory, open_name, 0);
		return;
	}

	/* One that is all damage is kept for a time, so that a query can warn of it. */
	if (report.start_ms == report.end_ms) {
		report.start_ms = (int64_t)(timespec_ns(status.st_mtim) / NS_PER_MS);
		report.end_ms = report.start_ms + 1;
	}
	segment = (struct store_segment){ segment.number, .start_ms = report.start_ms,
					  .end_ms = report.end_ms };
	store_segment_name(&segment, name);
	if (renameat(directory, open_name, directory, name) == 0 && writer->compact)
		compact(writer, fd, name);
}

void store_writer_close_segments(struct store_writer *writer)
{
	fd_release(&writer->fd);
	if (writer->status_fd < 0 || store_list(&writer->store) < 0)
		return;
	for (size_t i = 0; i < writer->store.segments.count; i++)
		if (writer->store.segments.items[i].is_open)
			close_segment(writer, writer->store.segments.items[i]);
}

void store_writer_remove_rollup(const struct store_writer *writer,
				const struct store_rollup *rollup)
{
	char name[SEGMENT_NAME_SIZE];

	store_rollup_name(rollup, name);
	unlinkat(writer->store.fd, name, 0);
}

/* Its rollups go first, so that a crash leaves none of its samples behind. */
static void remove_segment(const struct store_writer *writer, const struct store_segment *segment)
{
	const struct store *store = &writer->store;
	char name[SEGMENT_NAME_SIZE];

	for (size_t i = 0; i < store->rollups.count; i++) {
		const struct store_rollup *rollup = &store->rollups.items[i];

		if (store_segment_overlaps(segment, rollup->start_ms, rollup->end_ms))
			store_writer_remove_rollup(writer, rollup);
	}
	store_segment_name(segment, name);
	unlinkat(store->fd, name, 0);
}

void store_writer_expire(struct store_writer *writer, int64_t now_ms)
{
	struct store *store = &writer->store;
	uint64_t newer_bytes = retention_segment_bytes(writer->retention.max_bytes);

	if (writer->status_fd < 0 || store_list(store) < 0)
		return;

	SCOPED(heap) uint64_t *disk_bytes = store_disk_use(store);
	if (!disk_bytes)
		return;
	for (size_t i = store->segments.count; i-- > 0;) {
		const struct store_segment *segment = &store->segments.items[i];

		if (segment->is_open)
			continue;
		newer_bytes += disk_bytes[i];
		if (newer_bytes > writer->retention.max_bytes ||
		    segment->end_ms + writer->retention.max_age_ms < now_ms)
			remove_segment(writer, segment);
	}
}

#include "commands/push/position.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/file.h>
#include <sys/stat.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/array.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/scoped.h"
#include "base/whole_io.h"
#include "output/history/payload.h"

#define SIGNATURE "cairn-push 1"

/* It is always this long, and within one sector, so it is replaced whole or not at all. */
enum {
	RECORD_SIZE = 128
};

/* Each pair of a store and a destination has a position of its own. */
static int make_default_path(const struct push_options *options, char path[PATH_MAX],
			     struct error *err)
{
	const char *state_home = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
	bool has_state_home = state_home && state_home[0] == '/';
	SCOPED(heap) char *store = realpath(options->store_path, NULL);
	const char *const parts[] = { store, options->server.url, options->server.tenant };
	uint64_t hash = 0;

	if (!has_state_home && !home)
		return error_set(err, -ENOENT, "HOME is not set; name a file with --state");
	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		if (parts[i])
			hash = XXH3_64bits_withSeed(parts[i], strlen(parts[i]), hash);
	snprintf(path, PATH_MAX, "%s%s/cairn/push-%016" PRIx64, has_state_home ? state_home : home,
		 has_state_home ? "" : "/.local/state", hash);

	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
	return 0;
}

static uint64_t parse_number(struct cursor *cur, uint64_t limit)
{
	cursor_expect(cur, " ");

	uint64_t number = cursor_digits(cur, 10);
	cur->failed |= number > limit;
	return number;
}

static bool parse(struct cursor cur, struct position *out)
{
	cursor_expect(&cur, SIGNATURE);
	out->segment = parse_number(&cur, UINT64_MAX);
	out->segment_start_ms = (int64_t)parse_number(&cur, 2 * PAYLOAD_MAX_TIME_MS);
	out->next_ms = (int64_t)parse_number(&cur, 2 * PAYLOAD_MAX_TIME_MS);
	out->rows = parse_number(&cur, UINT32_MAX);
	out->parts = parse_number(&cur, UINT32_MAX);
	return !cur.failed;
}

int position_open(const struct push_options *options, struct position *out, struct error *err)
{
	char default_path[PATH_MAX], record[RECORD_SIZE];
	const char *path = options->state_path ? options->state_path : default_path;
	int rc = options->state_path ? 0 : make_default_path(options, default_path, err);
	if (rc < 0)
		return rc;

	SCOPED(fd) int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0)
		return error_set(
			err, -EBUSY,
			"another cairn push is using '%s'; stop it, or choose another --state",
			path);

	ssize_t size = fd < 0 ? -1 : pread(fd, record, sizeof(record), 0);
	if (size < 0)
		return error_set(err, -errno,
				 "cannot keep the position in '%s': %s; choose another --state",
				 path, strerror(errno));

	*out = (struct position){ 0 };
	if (size > 0 && !parse(cursor_over(record, size), out))
		return error_set(
			err, -EBADMSG,
			"'%s' holds no position; choose another --state, or remove it to start afresh",
			path);
	return fd_move(&fd);
}

int position_save(int fd, const struct position *position, struct error *err)
{
	char record[RECORD_SIZE];
	int length = snprintf(record, sizeof(record),
			      SIGNATURE " %" PRIu64 " %" PRId64 " %" PRId64 " %u %u",
			      position->segment, position->segment_start_ms, position->next_ms,
			      position->rows, position->parts);

	memset(record + length, ' ', sizeof(record) - length);
	record[sizeof(record) - 1] = '\n';

	int rc = lseek(fd, 0, SEEK_SET) == 0 ? write_whole(fd, record, sizeof(record)) : -errno;
	if (rc == 0 && fdatasync(fd) != 0)
		rc = -errno;
	return rc < 0 ? error_set(err, rc, "cannot save the position: %s", strerror(-rc)) : 0;
}

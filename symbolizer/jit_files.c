/* Formats: jit-interface.txt and jitdump-specification.txt in the kernel's tools/perf. */
#include "symbolizer/jit_files.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "symbolizer/demangle.h"

enum {
	MAX_PERF_MAP_BYTES = 128 << 20,
	MAX_JITDUMP_BYTES = 512 << 20,
	MAX_JITDUMP_RECORDS = 1 << 20, /* In one call. */
	CHUNK_BYTES = 64 << 10,

	JITDUMP_MAGIC = 0x4a695444,
	JITDUMP_HEADER_SIZE = 40,
	JITDUMP_RECORD_HEADER_SIZE = 16,
	JITDUMP_COUNTER_TIMES = 1,
	JITDUMP_CODE_LOAD = 0,
	JITDUMP_CODE_MOVE = 1,
};

static struct cursor read_at(int fd, uint64_t offset, uint8_t *bytes, size_t size)
{
	ssize_t count = pread(fd, bytes, size, (off_t)offset);

	return cursor_over(bytes, count < 0 ? 0 : count);
}

static uint64_t bytes_before(int fd, uint64_t offset)
{
	uint8_t bytes[8];
	struct cursor cur = read_at(fd, offset - sizeof(bytes), bytes, sizeof(bytes));

	return cursor_le64(&cur);
}

/* Returns the file's size, or -errno. */
static int64_t prepare(int fd, int64_t limit, struct jit_file_position *position)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		return -errno;
	if (status.st_size > limit)
		return -EFBIG;
	position->modified_ns = timespec_ns(status.st_mtim);
	position->was_rewritten = (uint64_t)status.st_size < position->offset ||
				  bytes_before(fd, position->offset) != position->last_bytes;
	if (position->was_rewritten)
		position->offset = 0;
	return status.st_size;
}

static uint64_t read_hex_field(struct cursor *cur)
{
	cursor_skip_blanks(cur);
	cursor_accept(cur, "0x");
	return cursor_digits(cur, 16);
}

static bool add_perf_map_line(struct cursor line, uint64_t time_ns, struct jit_symbols *symbols)
{
	cursor_accept(&line, "\xef\xbb\xbf");
	uint64_t start = read_hex_field(&line);
	uint64_t size = read_hex_field(&line);
	size_t size_end = line.offset;

	cursor_skip_blanks(&line);
	if (line.failed || line.offset == size_end)
		return true;

	size_t length = cursor_remaining(&line);
	const char *text = (const char *)cursor_bytes(&line, length);
	while (length && (text[length - 1] == '\r' || text[length - 1] == ' '))
		length--;

	char name[NAME_SIZE];
	snprintf(name, sizeof(name), "%.*s", (int)length, text);
	return jit_symbols_add(symbols, start, size, time_ns, name);
}

static int read_perf_map_lines(int fd, uint64_t size, uint64_t time_ns, uint64_t *offset,
			       struct jit_symbols *symbols)
{
	uint8_t bytes[CHUNK_BYTES];
	/* Of a line that is longer than a chunk, only the first chunk counts. */
	bool in_long_line = *offset >= CHUNK_BYTES && bytes_before(fd, *offset) >> 56 != '\n';

	while (*offset < size) {
		struct cursor chunk = read_at(fd, *offset, bytes, sizeof(bytes));

		for (size_t left; (left = cursor_remaining(&chunk));) {
			const uint8_t *start = bytes + chunk.offset;
			const uint8_t *end = memchr(start, '\n', left);
			if (!end && left < sizeof(bytes))
				break;

			struct cursor line = cursor_over(start, end ? (size_t)(end - start) : left);
			cursor_bytes(&chunk, line.size);
			if (!in_long_line && !add_perf_map_line(line, time_ns, symbols))
				return -EFBIG;
			in_long_line = !cursor_accept(&chunk, "\n");
		}
		if (chunk.offset == 0)
			return 0;
		*offset += chunk.offset;
	}
	return 0;
}

int perf_map_read(int fd, uint64_t time_ns, struct jit_file_position *position,
		  struct jit_symbols *symbols)
{
	int64_t size = prepare(fd, MAX_PERF_MAP_BYTES, position);
	if (size < 0)
		return (int)size;

	int rc = read_perf_map_lines(fd, size, time_ns, &position->offset, symbols);
	position->last_bytes = bytes_before(fd, position->offset);
	return rc;
}

static bool add_jitdump_record(uint32_t type, struct cursor *body, uint64_t time_ns,
			       struct jit_symbols *symbols)
{
	char name[NAME_SIZE];

	cursor_bytes(body, 16); /* The process, the thread, and the address once more. */
	uint64_t start = cursor_le64(body);
	if (type == JITDUMP_CODE_MOVE) {
		uint32_t moved = jit_symbols_find(symbols, start, time_ns);

		snprintf(name, sizeof(name), "%s", jit_symbols_name(symbols, moved));
		start = cursor_le64(body);
	}
	uint64_t size = cursor_le64(body);
	cursor_le64(body); /* The code's serial number. */
	if (body->failed)
		return true;

	if (type == JITDUMP_CODE_LOAD)
		snprintf(name, sizeof(name), "%.*s", (int)cursor_remaining(body),
			 (const char *)body->data + body->offset);
	return jit_symbols_add(symbols, start, size, time_ns, name);
}

static int read_jitdump_records(int fd, uint64_t file_size, const uint64_t *fixed_time_ns,
				struct jit_file_position *position, struct jit_symbols *symbols)
{
	uint64_t *offset = &position->offset;
	uint8_t bytes[64 + NAME_SIZE];

	for (int count = 0; count < MAX_JITDUMP_RECORDS; count++) {
		struct cursor cur = read_at(fd, *offset, bytes, sizeof(bytes));
		uint32_t type = cursor_le32(&cur);
		uint32_t size = cursor_le32(&cur);
		uint64_t time_ns = cursor_le64(&cur) - position->clock_offset_ns;

		if (cur.failed || *offset + size > file_size)
			return 0;
		if (size < JITDUMP_RECORD_HEADER_SIZE)
			return -EINVAL;

		cur.size = size < cur.size ? size : cur.size;
		if (type <= JITDUMP_CODE_MOVE &&
		    !add_jitdump_record(type, &cur, fixed_time_ns ? *fixed_time_ns : time_ns,
					symbols))
			break;
		*offset += size;
	}
	return -EFBIG;
}

int jitdump_read(int fd, uint64_t time_ns, struct jit_file_position *position,
		 struct jit_symbols *symbols)
{
	int64_t size = prepare(fd, MAX_JITDUMP_BYTES, position);
	if (size < 0)
		return (int)size;

	uint8_t bytes[JITDUMP_HEADER_SIZE];
	struct cursor header = read_at(fd, 0, bytes, sizeof(bytes));
	uint32_t magic = cursor_le32(&header);
	cursor_seek(&header, 8);
	uint32_t header_size = cursor_le32(&header);
	cursor_seek(&header, 32);
	bool has_other_clock = cursor_le64(&header) & JITDUMP_COUNTER_TIMES;

	if (header.failed)
		return 0;
	if (magic != JITDUMP_MAGIC || header_size < JITDUMP_HEADER_SIZE)
		return -EINVAL;
	if (position->offset == 0)
		position->offset = header_size;

	int rc = read_jitdump_records(fd, size, has_other_clock ? &time_ns : NULL, position,
				      symbols);
	position->last_bytes = bytes_before(fd, position->offset);
	return rc;
}

#include "commands/top/held_text.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/log.h"
#include "base/scoped.h"
#include "base/values.h"

enum {
	MIN_HELD_BYTES = 256 << 10, /* Up to twice as much is held, so that dropping is rare. */
	PIPE_BYTES = 64 << 10,
};

int held_text_open(struct held_text *text, struct error *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) != 0)
		return error_from_errno(err, "making a pipe");
	fcntl(ends[0], F_SETFL, O_NONBLOCK);
	*text = (struct held_text){ .read_fd = ends[0], .write_fd = ends[1] };
	return vector_reserve(&text->bytes, 2 * MIN_HELD_BYTES + PIPE_BYTES) ? 0 :
									       error_no_memory(err);
}

void held_text_deinit(struct held_text *text)
{
	fd_release(&text->read_fd);
	fd_release(&text->write_fd);
	vector_deinit(&text->bytes);
}

/* What stays begins with a whole line, if one begins soon. */
static void drop_oldest(struct held_text *text)
{
	size_t size = text->bytes.count - MIN_HELD_BYTES;
	const char *line_end = memchr(text->bytes.items + size, '\n', PIPE_BYTES);

	if (line_end)
		size = line_end + 1 - text->bytes.items;
	text->bytes.count -= size;
	text->dropped_bytes += size;
	memmove(text->bytes.items, text->bytes.items + size, text->bytes.count);
}

size_t held_text_read(struct held_text *text)
{
	if (text->read_fd < 0)
		return 0;
	if (text->bytes.count > (size_t)2 * MIN_HELD_BYTES)
		drop_oldest(text);

	ssize_t size = read(text->read_fd, text->bytes.items + text->bytes.count, PIPE_BYTES);
	if (size == 0)
		fd_release(&text->read_fd);
	if (size <= 0)
		return 0;
	text->bytes.count += size;
	return size;
}

void held_text_replay(const struct held_text *text, const char *what, FILE *stream)
{
	char size[VALUE_TEXT_SIZE];

	if (text->dropped_bytes)
		fprintf(stream,
			LOG_PREFIX "the first %s of %s is left out; redirect it to keep it all\n",
			format_size(text->dropped_bytes, size), what);
	if (text->bytes.count)
		fwrite(text->bytes.items, 1, text->bytes.count, stream);
	fflush(stream);
}

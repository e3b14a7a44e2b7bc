#include "commands/top/messages.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/prefix.h"
#include "base/scoped.h"
#include "base/text.h"
#include "base/whole_io.h"

#define NEWS_LIFE_NS (10 * NS_PER_SECOND)

int messages_divert(struct messages *messages, struct error *err)
{
	int rc = held_text_open(&messages->text, err);
	if (rc < 0)
		return rc;

	messages->is_redirected = !isatty(STDERR_FILENO);
	messages->real_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	if (messages->real_fd < 0)
		return error_from_errno(err, "keeping standard error");
	/* This process is the pipe's only reader, so it must never wait to write. */
	fcntl(messages->text.write_fd, F_SETFL, O_NONBLOCK);
	dup2(messages->text.write_fd, STDERR_FILENO);
	fd_release(&messages->text.write_fd);
	return 0;
}

void messages_restore(struct messages *messages)
{
	if (messages->real_fd >= 0) {
		messages_update(messages);
		dup2(messages->real_fd, STDERR_FILENO);
		clearerr(stderr);
		if (!messages->is_redirected)
			held_text_replay(&messages->text, "standard error", stderr);
	}
	fd_release(&messages->real_fd);
	held_text_deinit(&messages->text);
}

bool messages_update(struct messages *messages)
{
	size_t size = held_text_read(&messages->text);
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (!size) {
		bool expires = messages->latest[0] && now_ns > messages->latest_ns + NEWS_LIFE_NS;

		if (expires)
			messages->latest[0] = '\0';
		return expires;
	}

	const char *added = messages->text.bytes.items + messages->text.bytes.count - size;
	if (messages->is_redirected)
		write_whole(messages->real_fd, added, size);

	size -= added[size - 1] == '\n';
	const char *line_end = memrchr(added, '\n', size), *last = line_end ? line_end + 1 : added;
	char line[2 * sizeof(messages->latest)];
	snprintf(line, sizeof(line), "%.*s", (int)(added + size - last), last);
	text_copy_inert(messages->latest, sizeof(messages->latest),
			after_prefix(line, LOG_PREFIX) ?: line);
	messages->latest_ns = now_ns;
	return true;
}

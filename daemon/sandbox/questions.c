#include "daemon/sandbox/questions.h"

#include <sys/mman.h>

#include "base/scoped.h"
#include "daemon/sandbox/channel.h"

static int ask(struct child *child, unsigned question, int fd)
{
	int rc;

	if (channel_send(child->channel, &question, sizeof(question), fd) < 0 ||
	    !child_receive(child, &rc, sizeof(rc)))
		return -ECHILD;
	return rc < 0 && rc > -4096 ? rc : 0;
}

int question_ask(void *child, unsigned question, FILE *stream)
{
	if (fileno(stream) >= 0 && !isatty(fileno(stream)))
		return fflush(stream) == 0 ? ask(child, question, fileno(stream)) : -errno;

	/* The child is never given a terminal, from which it could read what is typed. */
	SCOPED(fd) int fd = memfd_create("cairn-answer", MFD_CLOEXEC);
	int rc = fd < 0 ? -errno : ask(child, question, fd);
	uint8_t bytes[4096];
	ssize_t size;

	for (off_t done = 0; rc == 0 && (size = pread(fd, bytes, sizeof(bytes), done)) > 0;
	     done += size)
		child_show(bytes, size, stream);
	return rc;
}

static int answer(question_handler *handle, void *context, unsigned question, int fd)
{
	char buffer[64 << 10];
	FILE *stream = fdopen(fd, "w");
	if (!stream)
		return -errno;

	setvbuf(stream, buffer, _IOFBF, sizeof(buffer));
	int rc = handle(context, question, stream);
	bool failed = ferror(stream);
	if ((fclose(stream) != 0 || failed) && rc == 0)
		rc = errno ? -errno : -EIO;
	return rc;
}

void questions_answer(const struct child_links *links, question_handler *handle, void *context)
{
	unsigned question;

	/* Writing to a pager blocks for as long as the user reads, so the watchdog is off. */
	activity_step(links->activity, PATIENCE_ENDLESS);
	for (int fd; channel_receive(links->channel, &question, sizeof(question), &fd);) {
		/* A message with no stream, such as an order to stop, is not a question. */
		if (fd < 0)
			continue;

		int rc = answer(handle, context, question, fd);
		channel_send(links->channel, &rc, sizeof(rc), -1);
	}
}

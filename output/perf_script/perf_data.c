#include "output/perf_script/perf_data.h"

#include <fcntl.h>

#include "base/error.h"
#include "base/scoped.h"
#include "base/shell_word.h"

#define CONVERSION "perf script -F +pid -i %s | cairn report -"

bool perf_data_recognize(struct cursor start)
{
	/* The second is from a big-endian machine. */
	return cursor_accept(&start, "PERFILE2") || cursor_accept(&start, "2ELIFREP");
}

bool perf_data_is_at(int fd)
{
	SCOPED(fd) int inner = openat(fd, "data", O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	uint8_t start[sizeof(uint64_t)];
	ssize_t size = pread(inner >= 0 ? inner : fd, start, sizeof(start), 0);

	return perf_data_recognize(cursor_over(start, size > 0 ? size : 0));
}

int perf_data_refuse(const char *path, bool is_compressed, struct error *err)
{
	char word[SHELL_WORD_SIZE];

	if (is_compressed)
		return error_set(
			err, -EINVAL,
			"it is perf's own format, compressed; unpack it, and run " CONVERSION,
			"FILE");
	if (!path || strcmp(path, "-") == 0)
		return error_set(err, -EINVAL,
				 "it is perf's own format; convert it with " CONVERSION
				 ", where FILE is - for a pipe from perf record -o -",
				 "FILE");
	return error_set(err, -EINVAL, "it is perf's own format; convert it with " CONVERSION,
			 shell_path(path, word));
}

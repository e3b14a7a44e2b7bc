/* Messages for the user. They go to standard error, one line each, as inert text. */
#pragma once

#include <stdio.h>

#define LOG_PREFIX "cairn: "

void log_line(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_lines(const char *text);
/* Until it is called with NULL. */
void log_copy_to(FILE *stream);

static inline const char *plural(unsigned long long count)
{
	return count == 1 ? "" : "s";
}

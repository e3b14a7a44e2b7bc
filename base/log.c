#include "base/log.h"

#include <stdarg.h>
#include <string.h>

#include "base/text.h"

static FILE *copy;

void log_line(const char *format, ...)
{
	char text[4096], inert[sizeof(text)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	text_copy_inert(inert, sizeof(inert), text);
	fprintf(stderr, LOG_PREFIX "%s\n", inert);
	if (copy)
		fprintf(copy, "%s\n", inert);
}

void log_lines(const char *text)
{
	for (size_t length; *text; text += length + (text[length] == '\n')) {
		length = strcspn(text, "\n");
		log_line("%.*s", (int)length, text);
	}
}

void log_copy_to(FILE *stream)
{
	copy = stream;
}

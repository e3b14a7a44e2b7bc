/* What the files that make up a summary all build it with. */
#pragma once

#include <jansson.h>
#include <stdarg.h>
#include <stdint.h>

__attribute__((format(printf, 2, 3))) static inline void add_note(json_t *notes, const char *format,
								  ...)
{
	va_list args;

	va_start(args, format);
	json_array_append_new(notes, json_vsprintf(format, args));
	va_end(args);
}

static inline void set_count(json_t *object, const char *key, uint64_t count)
{
	json_object_set_new(object, key, json_integer((json_int_t)count));
}

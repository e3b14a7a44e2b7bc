/* The start of a text. */
#pragma once

#include <string.h>

/* Returns the rest of the text, or NULL if it does not begin with the prefix. */
static inline const char *after_prefix(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

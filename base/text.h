/* Text that came from a target, made safe to show. */
#pragma once

#include <stddef.h>

/*
 * Copies `text` as valid UTF-8 on one line. Each byte that is not UTF-8, each control character
 * and each character that breaks or reorders a line becomes '?'. A text that does not fit ends in
 * "..."; `size` is at least 4.
 */
void text_copy_inert(char *out, size_t size, const char *text);

/* As snprintf with "%s%s", but several times quicker. */
void text_join(char *out, size_t size, const char *first, const char *second);

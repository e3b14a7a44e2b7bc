/* Text in a command that the user is told to type, quoted so that a shell takes it as it is. */
#pragma once

#include <limits.h>

enum {
	SHELL_WORD_SIZE = 4 * PATH_MAX /* A quote takes four letters. Longer text is cut. */
};

/* Both return `out`. The second is for a file's name, which must not pass for an option. */
const char *shell_word(const char *text, char out[SHELL_WORD_SIZE]);
const char *shell_path(const char *path, char out[SHELL_WORD_SIZE]);

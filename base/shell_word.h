/* Text in a command that the user is told to type. Each is written so that a shell takes it as is.
 */
#pragma once

#include <stdio.h>

void shell_word_write(const char *text, FILE *stream);
/* The same for a file's name, which must not pass for an option. */
void shell_path_write(const char *path, FILE *stream);

#include "base/shell_word.h"

#include <string.h>

#define PLAIN_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@"

void shell_word_write(const char *text, FILE *stream)
{
	if (text[0] && !text[strspn(text, PLAIN_LETTERS)]) {
		fputs(text, stream);
		return;
	}
	fputc('\'', stream);
	for (; *text; text++)
		if (*text == '\'')
			fputs("'\\''", stream);
		else
			fputc(*text, stream);
	fputc('\'', stream);
}

void shell_path_write(const char *path, FILE *stream)
{
	if (path[0] == '-')
		fputs("./", stream);
	shell_word_write(path, stream);
}

#include "base/shell_word.h"

#include <stdbool.h>
#include <string.h>

#define PLAIN_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@"
#define QUOTED_QUOTE "'\\''"

static const char *quote(const char *prefix, const char *text, char out[SHELL_WORD_SIZE])
{
	bool is_plain = text[0] && !text[strspn(text, PLAIN_LETTERS)];
	const char *mark = is_plain ? "" : "'";
	char *to = stpcpy(stpcpy(out, prefix), mark);

	for (; *text && to < out + SHELL_WORD_SIZE - sizeof(QUOTED_QUOTE "'"); text++)
		if (*text == '\'')
			to = stpcpy(to, QUOTED_QUOTE);
		else
			*to++ = *text;
	stpcpy(to, mark);
	return out;
}

const char *shell_word(const char *text, char out[SHELL_WORD_SIZE])
{
	return quote("", text, out);
}

const char *shell_path(const char *path, char out[SHELL_WORD_SIZE])
{
	return quote(path[0] == '-' ? "./" : "", path, out);
}

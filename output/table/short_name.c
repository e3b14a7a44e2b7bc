#include "output/table/short_name.h"

#include <ctype.h>

enum {
	MAX_PLAIN_LENGTH = 80
};

/* Rust's "<T as Trait>::f" has no name before its bracket, and operator< has no arguments. */
static bool opens_arguments(const char *label, const char *at)
{
	size_t operator_length = strlen("operator");
	bool follows_operator = (size_t)(at - label) >= operator_length &&
				strncmp(at - operator_length, "operator", operator_length) == 0;

	return *at == '<' && at > label && !follows_operator &&
	       (isalnum((unsigned char)at[-1]) || at[-1] == '_' || at[-1] == ' ' || at[-1] == ':');
}

/* Returns the bracket that closes the one at `at`, or NULL. */
static const char *find_close(const char *at)
{
	for (unsigned depth = 0; *at; at++) {
		depth += *at == '<';
		if (*at == '>' && at[-1] != '-' && --depth == 0)
			return at;
	}
	return NULL;
}

const char *short_name(const char *label, char out[CALL_LABEL_SIZE])
{
	char *to = out;

	if (strlen(label) <= MAX_PLAIN_LENGTH)
		return label;
	for (const char *at = label; *at && to < out + CALL_LABEL_SIZE - sizeof("<...>"); at++) {
		const char *close = opens_arguments(label, at) ? find_close(at) : NULL;

		if (close && close - at > (ptrdiff_t)strlen("<...")) {
			to = stpcpy(to, "<...>");
			at = close;
		} else {
			*to++ = *at;
		}
	}
	*to = '\0';
	return out;
}

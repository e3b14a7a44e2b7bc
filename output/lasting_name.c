#include "output/lasting_name.h"

#include <string.h>

#include "base/array.h"
#include "output/profile.h"

#define DIGITS "0123456789"

static const struct {
	const char *text;
	bool is_piece;
} clone_suffixes[] = {
	{ ".cold", true },	 { ".part", true },	    { ".isra", false },
	{ ".constprop", false }, { ".lto_priv", false },    { ".llvm", false },
	{ ".__uniq", false },	 { ".specialized", false }, { ".localalias", false },
};

static void cut(char *start, const char *end)
{
	memmove(start, end, strlen(end) + 1);
}

bool label_is_address(const char *label)
{
	const char *plus = strrchr(label, '+');

	return label[0] == '[' && plus && strncmp(plus, "+0x", 3) == 0 &&
	       strcmp(plus + 3 + strspn(plus + 3, DIGITS "abcdef"), "]") == 0;
}

/* "[libz.so.1.2.13+0x4b2a0]" becomes "[libz.so]". */
static bool drop_address(char *label)
{
	if (!label_is_address(label))
		return false;

	char *version = strstr(label, ".so.");
	cut(version ? version + strlen(".so") : strrchr(label, '+'), strrchr(label, ']'));
	return true;
}

/* Returns the offset of the " (" that begins the position, or 0. */
static size_t find_position(const char *label)
{
	const char *colon = strrchr(label, ':'), *start = label;

	if (!colon)
		return 0;

	const char *line = colon + (colon[1] == '~' ? 2 : 1);
	size_t digits = strspn(line, DIGITS);
	if (!digits || line[digits] != ')')
		return 0;
	for (const char *found = label; (found = strstr(found, " (")) && found < colon; found++)
		start = found;
	return start - label;
}

bool label_has_position(const char *label)
{
	return find_position(label) != 0;
}

bool label_has_script_file(const char *label)
{
	const char *close = strrchr(label, ')');

	return close && strcmp(close + 1, frame_suffix(FRAME_LANGUAGE)) == 0 && strstr(label, " (");
}

/* "parse (lex.c:12)_[i]" becomes "parse_[i]" or "parse (lex.c)_[i]", as any edit moves the line. */
static void drop_position(char *label, bool keeps_file)
{
	char *start = label + find_position(label);
	if (start == label)
		return;

	char *close = strchr(strrchr(label, ':'), ')'), *numbers = close;
	/* A line may be followed by a column. */
	while (strchr(DIGITS ":~", numbers[-1]))
		numbers--;
	if (keeps_file)
		cut(strchr(numbers, ':'), close);
	else
		cut(start, close + 1);
}

/*
 * Returns where the suffix ends, or NULL. Go has names like "main.part", so most need a number.
 * Java has names like "Cache.cold", so in JIT code all do. No part of a Java name is a number.
 */
static const char *end_of_suffix(const char *start, const char *suffix, bool is_jit)
{
	const char *end = start + strlen(suffix);

	if (strncmp(start, suffix, strlen(suffix)) != 0)
		return NULL;

	size_t digits = end[0] == '.' ? strspn(end + 1, DIGITS) : 0;
	if (digits)
		end += 1 + digits;
	else if (is_jit || (strcmp(suffix, ".cold") != 0 && strcmp(suffix, ".localalias") != 0))
		return NULL;
	return strchr("._ ]", *end) ? end : NULL;
}

static bool drop_clone_suffixes(char *label)
{
	bool is_jit = strstr(label, frame_suffix(FRAME_JIT)), is_piece = false;

	for (char *dot = strchr(label, '.'); dot;) {
		const char *end = NULL;

		for (size_t i = 0; !end && i < ARRAY_LEN(clone_suffixes); i++)
			if ((end = end_of_suffix(dot, clone_suffixes[i].text, is_jit)))
				is_piece |= clone_suffixes[i].is_piece;
		if (end)
			cut(dot, end);
		dot = strchr(dot + !end, '.');
	}
	return is_piece;
}

static void drop_text(char *label, const char *text)
{
	for (char *found; (found = strstr(label, text));)
		cut(found, found + strlen(text));
}

bool make_name_lasting(char *label, bool keeps_file)
{
	bool is_of_script = label_has_script_file(label);

	drop_position(label, keeps_file);
	/* No compiler made this name: "Cache.cold" is a method, and not a piece of "Cache". */
	if (is_of_script)
		return false;

	bool is_piece = drop_address(label) || drop_clone_suffixes(label);

	drop_text(label, " [clone ]"); /* What other demanglers put round a suffix. */
	drop_text(label, frame_suffix(FRAME_INLINED));
	return is_piece;
}

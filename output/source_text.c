#include "output/source_text.h"

#include <ctype.h>
#include <stdio.h>

#include "base/prefix.h"
#include "base/text.h"
#include "output/input.h"

#define WORD_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$"

enum {
	TAB_WIDTH = 8,
	MAX_LINE_BYTES = 240,
	MAX_LINES = 5000,
	/* Shown before the first sampled line, where the definition's is not known. */
	CONTEXT_LINES = 3,
	/* No table says where a function ends, so its indentation does, within this many lines. */
	MAX_TRAILING_LINES = 30,
};

/* Copies one line as inert text with no tabs, and returns the start of the next. */
static const char *take_line(const char *at, const char *end, char out[MAX_LINE_BYTES])
{
	const char *stop = memchr(at, '\n', end - at) ?: end;
	char expanded[MAX_LINE_BYTES + TAB_WIDTH + 1];
	size_t used = 0;

	for (; at < stop && used < MAX_LINE_BYTES; at++) {
		if (*at != '\t')
			expanded[used++] = (char)(*at ? *at : '?');
		else
			do
				expanded[used++] = ' ';
			while (used % TAB_WIDTH);
	}
	while (used && at == stop && isspace((unsigned char)expanded[used - 1]))
		used--;
	expanded[used] = '\0';
	text_copy_inert(out, MAX_LINE_BYTES, expanded);
	return stop + (stop < end);
}

static uint32_t first_line_of(const struct source_listing *listing)
{
	if (listing->start_line && listing->start_line <= listing->lowest_line &&
	    listing->lowest_line - listing->start_line < MAX_LINES / 2)
		return listing->start_line;
	return listing->lowest_line > CONTEXT_LINES ? listing->lowest_line - CONTEXT_LINES : 1;
}

bool source_text_cut(struct source_listing *listing, const char *file, size_t size)
{
	const char *end = file + size, *at = file;
	char line[MAX_LINE_BYTES];
	size_t text_size, outer_indent = 0, blank_lines = 0;
	FILE *text = open_memstream(&listing->text, &text_size);

	if (!text)
		return false;
	if (size >= strlen(BYTE_ORDER_MARK) &&
	    memcmp(at, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		at += strlen(BYTE_ORDER_MARK);
	listing->first_line = first_line_of(listing);
	for (uint32_t number = 1; number < listing->first_line && at < end; number++)
		at = (const char *)(memchr(at, '\n', end - at) ?: end - 1) + 1;
	for (uint64_t number = listing->first_line;
	     at < end && number < (uint64_t)listing->first_line + MAX_LINES &&
	     number <= (uint64_t)listing->highest_line + MAX_TRAILING_LINES;
	     number++) {
		at = take_line(at, end, line);

		size_t indent = strspn(line, " ");
		bool is_past = number > listing->highest_line && line[0] && indent <= outer_indent;
		if (number == listing->first_line)
			outer_indent = indent;
		if (is_past && line[indent] != '}')
			break;
		/* Blank lines after the last sampled one are shown only if more of the body
		 * follows. */
		if (!line[0] && number > listing->highest_line) {
			blank_lines++;
			continue;
		}
		for (; blank_lines; blank_lines--)
			fputc('\n', text);
		fprintf(text, "%s\n", line);
		if (is_past)
			break;
	}
	return fclose(text) == 0;
}

/* Such a function has no name in the source: a lambda, a closure, an operator or a module. */
static bool is_named_by_compiler(const char *name)
{
	return strchr("<([", name[0]) || strstr(name, "lambda") || strstr(name, "operator") ||
	       strchr(name, '{') || strchr(name, '$') || strstr(name, ".func") ||
	       strstr(name, ".<") || after_prefix(name, "_GLOBAL_");
}

static bool has_word_of(const char *line, size_t line_length, const char *name)
{
	/* A script's name ends in its file's, which says nothing about the line. */
	const char *end = strstr(name, " (") ?: name + strlen(name);

	for (size_t length; name < end; name += length ?: 1) {
		length = strspn(name, WORD_LETTERS);
		/* A symbol may have underscores that the source does not. */
		size_t underscores = strspn(name, "_");

		if (length > underscores &&
		    memmem(line, line_length, name + underscores, length - underscores))
			return true;
	}
	return false;
}

bool source_text_is_other_version(const struct source_listing *listing, const char *name)
{
	const char *text = listing->text;
	size_t lines = 0;

	for (const char *at = text; (at = strchr(at, '\n')); at++)
		lines++;
	if (lines < MAX_LINES && listing->first_line + lines <= listing->highest_line)
		return true;
	/* Python gives the line of a function's first decorator. */
	if (listing->first_line != listing->start_line || is_named_by_compiler(name) ||
	    text[strspn(text, " ")] == '@')
		return false;
	return !has_word_of(text, strcspn(text, "\n"), name);
}

#include "symbolizer/demangle.h"

#include <setjmp.h>
#include <stdbool.h>
#include <stdio.h>

/* Debian puts this header in a folder, and Fedora does not. */
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#include "base/array.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/time_limit.h"

/* A real name takes microseconds. */
#define MAX_DEMANGLING_NS (50 * NS_PER_MS)

enum {
	/* libiberty refuses a longer C++ symbol, to protect its stack. */
	MAX_CXX_SYMBOL = DEMANGLE_RECURSION_LIMIT / 2,
	MAX_EXPANSION = 64 << 10,
};

struct sink {
	char *symbol;
	char *text; /* Room for MAX_EXPANSION bytes. It gets no NUL. */
	size_t used;
	jmp_buf full;
};

/* A short symbol can expand to gigabytes, and a jump is the only way to stop the demangler. */
static void append(const char *piece, size_t length, void *context)
{
	struct sink *sink = context;
	size_t room = MAX_EXPANSION - sink->used;

	if (length == 0)
		return;
	memcpy(sink->text + sink->used, piece, length < room ? length : room);
	sink->used += length < room ? length : room;
	if (length >= room)
		longjmp(sink->full, 1);
}

/* For a C++ name whose template arguments are past the limit: the scopes before them. */
static bool append_leading_names(const char *symbol, struct sink *sink)
{
	struct cursor cur = cursor_over(symbol, strlen(symbol));

	cursor_expect(&cur, "_Z");
	cursor_accept(&cur, "N");
	cursor_accept(&cur, "K");
	if (cursor_accept(&cur, "St"))
		append("std", 3, sink);
	for (;;) {
		uint64_t length = cursor_digits(&cur, 10);
		const uint8_t *name = cursor_bytes(&cur, length);

		if (!name)
			break;
		if (sink->used)
			append("::", 2, sink);
		append((const char *)name, length, sink);
	}
	if (!sink->used)
		return false;
	append("<...>", 5, sink);
	return true;
}

static void write_name(void *context)
{
	struct sink *sink = context;
	char *symbol = sink->symbol;

	if (setjmp(sink->full) != 0)
		return;
	/* Rust's older names are also valid C++ names, so Rust comes first. */
	if (rust_demangle_callback(symbol, 0, append, sink))
		return;

	sink->used = 0;
	if (strncmp(symbol, "_Z", 2) == 0) {
		/* Parameters come last and are not wanted, so a long symbol can lose its end. */
		bool is_long = strlen(symbol) > MAX_CXX_SYMBOL;

		symbol[MAX_CXX_SYMBOL] = '\0';
		if (cplus_demangle_v3_callback(symbol, DMGL_ANSI, append, sink))
			return;
		sink->used = 0;
		if (is_long && append_leading_names(symbol, sink))
			return;
	}
	append(symbol, strlen(symbol), sink);
}

/* Takes the next character, or all of a token whose '<' or '>' is no bracket. */
static struct cursor take_token(struct cursor *name)
{
	static const char *const tokens[] = { "operator<=>", "operator<<", "operator>>",
					      "operator<",   "operator>",  "->" };

	for (size_t i = 0; i < ARRAY_LEN(tokens); i++) {
		struct cursor ahead = *name;

		if (cursor_accept(&ahead, tokens[i]))
			return cursor_take(name, strlen(tokens[i]));
	}
	return cursor_take(name, 1);
}

/* A method's own name comes last, so a cut would give all of a class's methods the same name. */
static bool copy_without_template_arguments(struct cursor name, char out[NAME_SIZE])
{
	size_t used = 0;
	int depth = 0;

	while (cursor_remaining(&name) && depth >= 0) {
		struct cursor token = take_token(&name);
		bool is_shown = depth == 0;

		if (token.data[0] == '<') {
			token = cursor_over("<...>", strlen("<...>"));
			depth++;
		} else if (token.data[0] == '>') {
			depth--;
		}
		if (!is_shown)
			continue;
		if (token.size >= NAME_SIZE - used)
			return false;
		memcpy(out + used, token.data, token.size);
		used += token.size;
	}
	out[used] = '\0';
	return depth == 0;
}

static void copy_to_fit(const char *name, size_t length, char out[NAME_SIZE])
{
	if (length < NAME_SIZE)
		snprintf(out, NAME_SIZE, "%.*s", (int)length, name);
	else if (length == MAX_EXPANSION ||
		 !copy_without_template_arguments(cursor_over(name, length), out))
		snprintf(out, NAME_SIZE, "%.*s...", (int)(NAME_SIZE - sizeof("...")), name);
}

void demangle(const char *symbol, char out[NAME_SIZE])
{
	char bare[4 * NAME_SIZE], expanded[MAX_EXPANSION];

	snprintf(bare, sizeof(bare), "%s", symbol);
	if (bare[0])
		*strchrnul(bare + 1, '@') = '\0';
	char *link_time_suffix = strstr(bare, ".llvm.");
	if (link_time_suffix && link_time_suffix != bare)
		*link_time_suffix = '\0';

	/* Packs in C++ and lifetimes in Rust can keep libiberty busy for years with no output. */
	struct sink sink = { .symbol = bare, .text = expanded };
	if (symbol_is_mangled(bare) && time_limit_run(MAX_DEMANGLING_NS, write_name, &sink))
		copy_to_fit(expanded, sink.used, out);
	else
		copy_to_fit(bare, strlen(bare), out);
}

bool symbol_is_mangled(const char *symbol)
{
	return strncmp(symbol, "_Z", 2) == 0 || strncmp(symbol, "_R", 2) == 0;
}

void name_append(char name[NAME_SIZE], const char *suffix)
{
	size_t size = strlen(suffix) + 1;

	memcpy(name + strnlen(name, NAME_SIZE - size), suffix, size);
}

#include "symbolizer/demangle.h"

#include <ctype.h>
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
#include "base/prefix.h"
#include "base/text.h"
#include "base/time_limit.h"
#include "symbolizer/scratch.h"

/* A real name takes microseconds. */
#define MAX_DEMANGLING_NS (50 * NS_PER_MS)

enum {
	/* libiberty refuses a longer C++ symbol, to protect its stack. */
	MAX_CXX_SYMBOL = DEMANGLE_RECURSION_LIMIT / 2,
	MAX_SYMBOL = 4 * NAME_SIZE,
	MAX_EXPANSION = 64 << 10,
};

/* From libc++abi, and NULL if the build had none. */
char *llvm_demangle(const char *symbol, char *buffer, size_t *size, int *status)
	__attribute__((weak));

struct sink {
	const char *symbol;
	char *text; /* Room for MAX_EXPANSION bytes. It gets no NUL. */
	size_t used;
	bool (*writer)(struct sink *sink);
	bool is_written;
	bool is_overdue;
	jmp_buf way_out;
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
		longjmp(sink->way_out, 1);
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

/* Parameters come last and are not wanted, so a long symbol can lose its end. */
static bool write_by_libiberty(struct sink *sink)
{
	char start[MAX_CXX_SYMBOL + 1];

	snprintf(start, sizeof(start), "%.*s", MAX_CXX_SYMBOL, sink->symbol);
	return cplus_demangle_v3_callback(start, DMGL_ANSI, append, sink);
}

/*
 * LLVM's demangler always writes the return type and the parameters, if the symbol has them. The
 * name comes first and ends in an 'E', so it is given the shortest such start that it accepts.
 */
static bool write_by_llvm(struct sink *sink)
{
	char start[MAX_SYMBOL];
	const char *name = NULL;

	for (const char *end = sink->symbol; llvm_demangle && !name && (end = strchr(end, 'E'));) {
		size_t length = ++end - sink->symbol;

		*(char *)mempcpy(start, sink->symbol, length) = '\0';
		scratch_reset(&sink->way_out);
		name = llvm_demangle(start, NULL, NULL, NULL);
	}
	if (name)
		append(name, strlen(name), sink);
	return name;
}

static bool write_rust(struct sink *sink)
{
	return rust_demangle_callback(sink->symbol, 0, append, sink);
}

/* A function's name ends in its parameters, and then perhaps in words such as " const". */
static size_t length_before_parameters(const char *name)
{
	const char *at = strrchr(name, ')');

	if (!at || (at[1] && (at[1] != ' ' || strchr(at, '.'))))
		return strlen(name);
	for (int depth = 0; at > name; at--) {
		depth += (*at == ')') - (*at == '(');
		if (depth == 0)
			return at - name;
	}
	return strlen(name);
}

static bool write_d(struct sink *sink)
{
	const char *name = dlang_demangle(sink->symbol, 0);
	char swapped[MAX_SYMBOL];

	/*
	 * libiberty reads a D parameter that is `scope return`, but not one that is `return scope`.
	 * So try again with the two swapped.
	 */
	if (!name) {
		snprintf(swapped, sizeof(swapped), "%s", sink->symbol);
		for (char *at = swapped; (at = strstr(at, "NkM"));)
			at = mempcpy(at, "MNk", strlen("MNk"));
		name = dlang_demangle(swapped, 0);
	}
	if (name)
		append(name, length_before_parameters(name), sink);
	return name;
}

static bool write_ada(struct sink *sink)
{
	const char *name = ada_demangle(sink->symbol, 0);

	/* It puts what it cannot read in angle brackets. */
	if (name[0] != '<')
		append(name, strlen(name), sink);
	return name[0] != '<';
}

/* A writer that fills the sink has succeeded. One that runs out of memory has not. */
static void run_writer(void *context)
{
	struct sink *sink = context;

	scratch_reset(&sink->way_out);
	if (setjmp(sink->way_out) == 0)
		sink->is_written = sink->writer(sink);
	else
		sink->is_written = sink->used == MAX_EXPANSION;
}

/* Packs in C++ and lifetimes in Rust can keep a demangler busy for years with no output. */
static bool try_writer(struct sink *sink, bool (*writer)(struct sink *sink))
{
	sink->writer = writer;
	sink->used = 0;
	sink->is_overdue = sink->is_overdue || !time_limit_run(MAX_DEMANGLING_NS, run_writer, sink);
	return !sink->is_overdue && sink->is_written;
}

static bool write_name(struct sink *sink)
{
	const char *symbol = sink->symbol;

	if (!symbol_is_mangled(symbol))
		return false;
	if (symbol[1] == 'D')
		return try_writer(sink, write_d);
	/* Rust's older names are also valid C++ names, so Rust comes first. */
	if (try_writer(sink, write_rust))
		return true;
	if (symbol[1] != 'Z')
		return false;
	/* libiberty spells names as gdb and perf do, but older releases know little of C++20. */
	if (try_writer(sink, write_by_libiberty) || try_writer(sink, write_by_llvm))
		return true;
	sink->used = 0;
	return strlen(symbol) > MAX_CXX_SYMBOL && append_leading_names(symbol, sink);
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
		*(char *)mempcpy(out, name, length) = '\0';
	else if (length == MAX_EXPANSION ||
		 !copy_without_template_arguments(cursor_over(name, length), out))
		snprintf(out, NAME_SIZE, "%.*s...", (int)(NAME_SIZE - sizeof("...")), name);
}

void demangle(const char *symbol, char out[NAME_SIZE])
{
	char bare[MAX_SYMBOL], expanded[MAX_EXPANSION];

	text_join(bare, sizeof(bare), symbol, "");
	if (bare[0])
		*strchrnul(bare + 1, '@') = '\0';
	char *link_time_suffix = strstr(bare, ".llvm.");
	if (link_time_suffix && link_time_suffix != bare)
		*link_time_suffix = '\0';

	struct sink sink = { .symbol = bare, .text = expanded };
	if (write_name(&sink))
		copy_to_fit(expanded, sink.used, out);
	else
		copy_to_fit(bare, strlen(bare), out);
}

bool symbol_is_mangled(const char *symbol)
{
	const char *in_d = after_prefix(symbol, "_D");

	return after_prefix(symbol, "_Z") || after_prefix(symbol, "_R") ||
	       (in_d && (isdigit((unsigned char)in_d[0]) || strcmp(in_d, "main") == 0));
}

bool name_may_be_ada(const char *name)
{
	return after_prefix(name, "_ada_") ||
	       (islower((unsigned char)name[0]) && strstr(name, "__"));
}

void demangle_ada(char name[NAME_SIZE])
{
	char expanded[MAX_EXPANSION];
	struct sink sink = { .symbol = name, .text = expanded };

	if (try_writer(&sink, write_ada))
		copy_to_fit(expanded, sink.used, name);
}

void name_append(char name[NAME_SIZE], const char *suffix)
{
	size_t size = strlen(suffix) + 1;

	memcpy(name + strnlen(name, NAME_SIZE - size), suffix, size);
}

#include <ctype.h>
#include <regex.h>

#include "base/cursor.h"
#include "base/error.h"
#include "base/scoped.h"
#include "output/pattern/program.h"

enum {
	MAX_NESTING = 1000,
	/* Every instruction that is written counts, a copy too. So this bounds time and memory. */
	MAX_INSTRUCTIONS = 2000000,
	ENDLESS = -1,
};

struct compiler {
	struct cursor text; /* Fails with the first error, which ends every loop. */
	struct pattern *pattern;
	size_t written;
	int groups;
	unsigned closed_groups; /* A bit for each that can be referred to. */
	int rc;
	struct error *err;
};

DEFINE_SCOPED(pattern, struct pattern, pattern_free)

static void fail(struct compiler *compiler, int rc, const char *cause)
{
	if (compiler->rc == 0)
		compiler->rc = error_set(compiler->err, rc, "%s", cause);
	compiler->text.failed = true;
}

static int peek(const struct compiler *compiler)
{
	struct cursor ahead = compiler->text;

	return cursor_u8(&ahead);
}

static void charge(struct compiler *compiler, size_t instructions)
{
	compiler->written += instructions;
	if (compiler->written > MAX_INSTRUCTIONS)
		fail(compiler, -E2BIG,
		     "it is too large with its repeats written out; use * or + for large counts");
}

static void emit(struct compiler *compiler, enum operation operation, ptrdiff_t argument)
{
	charge(compiler, 1);
	if (compiler->rc == 0 && !vector_push(&compiler->pattern->code,
					      (struct instruction){ operation, (int32_t)argument }))
		fail(compiler, -ENOMEM, "out of memory");
}

static void emit_copy(struct compiler *compiler, const struct instruction *code, ptrdiff_t length)
{
	for (ptrdiff_t i = 0; i < length && compiler->rc == 0; i++)
		emit(compiler, code[i].operation, code[i].argument);
}

static ptrdiff_t code_end(const struct compiler *compiler)
{
	return (ptrdiff_t)compiler->pattern->code.count;
}

/* Replaces the code from `start` on with `least` to `most` runs of it. */
static void repeat(struct compiler *compiler, ptrdiff_t start, int least, int most)
{
	ptrdiff_t length = code_end(compiler) - start;
	if (!length)
		return;

	SCOPED(heap) struct instruction *body = malloc(length * sizeof(*body));
	if (!body) {
		fail(compiler, -ENOMEM, "out of memory");
		return;
	}
	memcpy(body, compiler->pattern->code.items + start, length * sizeof(*body));
	compiler->pattern->code.count = start;
	for (int i = 0; i < least; i++)
		emit_copy(compiler, body, length);
	if (most == ENDLESS && least == 0) {
		emit(compiler, OP_FORK, length + 2);
		emit_copy(compiler, body, length);
	}
	if (most == ENDLESS)
		emit(compiler, OP_FORK, -length);
	for (int i = least; i < most; i++) {
		emit(compiler, OP_FORK, (most - i) * (length + 1));
		emit_copy(compiler, body, length);
	}
}

static int read_count(struct compiler *compiler, int otherwise)
{
	if (!isdigit(peek(compiler)))
		return otherwise;

	uint64_t count = cursor_digits(&compiler->text, 10);
	if (count <= RE_DUP_MAX && !compiler->text.failed)
		return (int)count;
	fail(compiler, -E2BIG, "a count in { } is above 32767");
	return 0;
}

static void compile_repeat(struct compiler *compiler, ptrdiff_t start)
{
	struct cursor *text = &compiler->text;
	int sign = cursor_u8(text), least = sign == '+', most = sign == '?' ? 1 : ENDLESS;

	if (sign == '{') {
		bool is_empty = peek(compiler) == '}';

		least = read_count(compiler, 0);
		most = cursor_accept(text, ",") ? read_count(compiler, ENDLESS) : least;
		if (is_empty || !cursor_accept(text, "}") || (most != ENDLESS && most < least))
			fail(compiler, -EINVAL, "a { does not begin a count such as {2} or {2,5}");
	}
	if (compiler->rc == 0)
		repeat(compiler, start, least, most);
}

/* Takes the text from `start` to the cursor. glibc is safe to ask what one byte matches. */
static void compile_set(struct compiler *compiler, size_t start)
{
	const struct cursor *text = &compiler->text;
	SCOPED(heap) char *alone = strndup((const char *)text->data + start, text->offset - start);
	struct byte_set set = { 0 };
	char cause[128];
	regex_t compiled;
	int code = alone ? regcomp(&compiled, alone, REG_EXTENDED | REG_NOSUB) : REG_ESPACE;

	if (code != 0) {
		regerror(code, NULL, cause, sizeof(cause));
		fail(compiler, -EINVAL, cause);
		return;
	}
	for (size_t byte = 1; byte < sizeof(set.has); byte++)
		set.has[byte] = regexec(&compiled, (char[]){ (char)byte, 0 }, 0, NULL, 0) == 0;
	regfree(&compiled);
	charge(compiler, sizeof(set.has));
	emit(compiler, OP_SET, (ptrdiff_t)compiler->pattern->sets.count);
	if (!vector_push(&compiler->pattern->sets, set))
		fail(compiler, -ENOMEM, "out of memory");
}

/* A ] does not end the list if it comes first, or closes one of [:class:], [.x.] and [=x=]. */
static void skip_bracket_list(struct cursor *text)
{
	cursor_accept(text, "^");
	cursor_accept(text, "]");
	while (cursor_remaining(text) && !cursor_accept(text, "]")) {
		const char *end = cursor_accept(text, "[:") ? ":]" :
				  cursor_accept(text, "[.") ? ".]" :
				  cursor_accept(text, "[=") ? "=]" :
							      NULL;

		if (!end)
			cursor_u8(text);
		while (end && cursor_remaining(text) && !cursor_accept(text, end))
			cursor_u8(text);
	}
}

static void compile_escape(struct compiler *compiler)
{
	int letter = cursor_u8(&compiler->text);

	if (!letter) {
		fail(compiler, -EINVAL, "it ends in a \\");
	} else if (strchr("wWsS", letter)) {
		compile_set(compiler, compiler->text.offset - strlen("\\w"));
	} else if (strchr("<>bB`'", letter)) {
		emit(compiler, OP_ANCHOR, letter == '`' ? '^' : letter == '\'' ? '$' : letter);
	} else if (letter < '1' || letter > '9') {
		emit(compiler, OP_BYTE, letter);
	} else if (compiler->closed_groups & 1U << (letter - '0')) {
		compiler->pattern->referenced_groups |= 1U << (letter - '0');
		emit(compiler, OP_BACK_REFERENCE, letter - '0');
	} else {
		fail(compiler, -EINVAL, "a back-reference has no group of its number before it");
	}
}

static void compile_alternatives(struct compiler *compiler, unsigned depth);

static void compile_group(struct compiler *compiler, unsigned depth)
{
	int number = ++compiler->groups;
	bool can_be_referenced = number <= MAX_REFERENCED_GROUP;

	if (depth == MAX_NESTING) {
		fail(compiler, -E2BIG, "its groups are nested more than 1000 deep");
		return;
	}
	if (can_be_referenced)
		emit(compiler, OP_GROUP_START, number);
	compile_alternatives(compiler, depth + 1);
	if (!cursor_accept(&compiler->text, ")"))
		fail(compiler, -EINVAL, "a ( is not closed");
	if (can_be_referenced) {
		emit(compiler, OP_GROUP_END, number);
		compiler->closed_groups |= 1U << number;
	}
}

static bool is_repeat_sign(int character)
{
	return character && strchr("*+?{", character);
}

/* One atom, and the repeats that follow it. */
static void compile_piece(struct compiler *compiler, unsigned depth)
{
	size_t offset = compiler->text.offset;
	ptrdiff_t start = code_end(compiler);
	int first = cursor_u8(&compiler->text);

	if (is_repeat_sign(first)) {
		fail(compiler, -EINVAL, "one of * + ? { has nothing before it to repeat");
	} else if (first == '(') {
		compile_group(compiler, depth);
	} else if (first == '[') {
		skip_bracket_list(&compiler->text);
		compile_set(compiler, offset);
	} else if (first == '\\') {
		compile_escape(compiler);
	} else if (first == '^' || first == '$') {
		emit(compiler, OP_ANCHOR, first);
	} else {
		emit(compiler, first == '.' ? OP_ANY_BYTE : OP_BYTE, first);
	}

	bool is_anchor = first != '(' && compiler->rc == 0 &&
			 compiler->pattern->code.items[start].operation == OP_ANCHOR;
	while (!is_anchor && is_repeat_sign(peek(compiler)))
		compile_repeat(compiler, start);
}

/* "a|b|c" becomes: fork to 1, a, jump to 3; 1: fork to 2, b, jump to 3; 2: c; 3. */
static void compile_alternatives(struct compiler *compiler, unsigned depth)
{
	SCOPED(vector) VECTOR(ptrdiff_t) jumps = { 0 };

	for (;;) {
		ptrdiff_t start = code_end(compiler);

		/* Outside any group, a ) stands for itself. */
		while (peek(compiler) && peek(compiler) != '|' && (peek(compiler) != ')' || !depth))
			compile_piece(compiler, depth);
		if (!cursor_accept(&compiler->text, "|"))
			break;
		emit(compiler, OP_JUMP, 0);
		repeat(compiler, start, 0, 1);
		if (!vector_push(&jumps, code_end(compiler) - 1))
			fail(compiler, -ENOMEM, "out of memory");
	}
	for (size_t i = 0; i < jumps.count && compiler->rc == 0; i++)
		compiler->pattern->code.items[jumps.items[i]].argument =
			(int32_t)(code_end(compiler) - jumps.items[i]);
}

int pattern_new(const char *text, struct pattern **out, struct error *err)
{
	SCOPED(pattern) struct pattern *pattern = calloc(1, sizeof(*pattern));
	struct compiler compiler = { cursor_over(text, strlen(text)), pattern, .err = err };

	if (!pattern)
		return error_no_memory(err);
	pattern->length = strlen(text);
	pattern->dead_starts.key_size = sizeof(struct surroundings);
	compile_alternatives(&compiler, 0);
	if (compiler.rc == 0)
		*out = MOVE(pattern);
	return compiler.rc;
}

void pattern_free(struct pattern *pattern)
{
	if (!pattern)
		return;
	vector_deinit(&pattern->code);
	vector_deinit(&pattern->sets);
	intern_deinit(&pattern->dead_starts);
	free(pattern);
}

#include "runtimes/function.h"

#include "base/utf8.h"

#define CUT_MARK "..."

enum {
	FIRST_HIGH_SURROGATE = 0xd800,
	FIRST_LOW_SURROGATE = 0xdc00,
	SURROGATE_BITS = 10,
	FIRST_PAIRED_CHARACTER = 0x10000,
};

/* Two units may make one character. Either of them alone, as a cut may leave it, gives 0. */
static uint32_t read_utf16(struct cursor *text)
{
	uint32_t unit = cursor_le16(text), high = unit - FIRST_HIGH_SURROGATE;
	struct cursor ahead = *text;
	uint32_t low = cursor_le16(&ahead) - FIRST_LOW_SURROGATE;

	if (high >> SURROGATE_BITS || low >> SURROGATE_BITS)
		return high >> (SURROGATE_BITS + 1) ? unit : 0;
	*text = ahead;
	return FIRST_PAIRED_CHARACTER + (high << SURROGATE_BITS | low);
}

/* JavaScript's wide characters are UTF-16, and each of Python's is one code point. */
static bool put_characters(struct byte_buffer *out, struct cursor text, size_t character_bytes,
			   bool is_utf16)
{
	if (character_bytes != 1 && character_bytes != 2 && character_bytes != 4)
		return false;
	while (cursor_remaining(&text)) {
		uint32_t character =
			is_utf16 ? read_utf16(&text) : cursor_unsigned(&text, character_bytes);

		put_utf8(out, character && character <= LAST_CHARACTER ? character : '?');
	}
	return !text.failed;
}

static bool put_segments(struct byte_buffer *out, struct cursor text)
{
	while (cursor_remaining(&text)) {
		size_t size = cursor_le16(&text), character_bytes = cursor_le16(&text);

		if (!put_characters(out, cursor_take(&text, size), character_bytes,
				    character_bytes == 2))
			return false;
	}
	return !text.failed;
}

static bool put_text(struct byte_buffer *out, const struct runtime_function *head,
		     struct cursor pieces, enum function_piece piece)
{
	const char *anonymous = runtime_of_kind(head->kind)->anonymous;
	size_t character_bytes = head->pieces[piece].character_bytes;
	bool is_cut = head->pieces[piece].is_cut;

	cursor_seek(&pieces, (size_t)piece * PIECE_STRIDE);
	struct cursor text = cursor_take(&pieces, head->pieces[piece].size);
	if (text.size > RUNTIME_MAX_TEXT_BYTES)
		return false;

	if (is_cut && piece == PIECE_FILE)
		put_bytes(out, CUT_MARK, strlen(CUT_MARK));
	if (!(character_bytes ? put_characters(out, text, character_bytes, false) :
				put_segments(out, text)))
		return false;
	if (is_cut && piece == PIECE_NAME)
		put_bytes(out, CUT_MARK, strlen(CUT_MARK));
	if (anonymous && !out->bytes.count)
		put_bytes(out, anonymous, strlen(anonymous));
	return true;
}

struct language_function *language_function_new(const void *payload, size_t size)
{
	struct cursor cur = cursor_over(payload, size);
	const uint8_t *head_bytes = cursor_bytes(&cur, sizeof(struct runtime_function));
	struct runtime_function head;
	if (!head_bytes)
		return NULL;
	memcpy(&head, head_bytes, sizeof(head));

	SCOPED(byte_buffer) struct byte_buffer file = { 0 };
	SCOPED(byte_buffer) struct byte_buffer name = { 0 };
	struct cursor pieces = cursor_take(&cur, cursor_remaining(&cur));
	if (!runtime_of_kind(head.kind) || !put_text(&file, &head, pieces, PIECE_FILE) ||
	    !put_text(&name, &head, pieces, PIECE_NAME))
		return NULL;
	put_bytes(&file, "", 1);
	if (!file.failed && runtime_of_kind(head.kind)->make_path)
		runtime_of_kind(head.kind)->make_path((char *)file.bytes.items);

	const char *base = file.failed ? "" : basename((const char *)file.bytes.items);
	size_t own_name_bytes = name.bytes.count;
	put_bytes(&name, " (", 2);
	put_bytes(&name, base, strlen(base));
	put_bytes(&name, ")", sizeof(")"));

	size_t line_bytes = head.pieces[PIECE_LINES].size;
	cursor_seek(&pieces, (size_t)PIECE_LINES * PIECE_STRIDE);
	const uint8_t *lines = cursor_bytes(&pieces, line_bytes);
	if (!lines || name.failed || file.failed)
		return NULL;

	const struct runtime *runtime = runtime_of_kind(head.kind);
	SCOPED(byte_buffer) struct byte_buffer digest = { 0 };
	if (runtime->digest_lines &&
	    runtime->digest_lines(cursor_over(lines, line_bytes), &digest)) {
		if (digest.failed)
			return NULL;
		lines = digest.bytes.items;
		line_bytes = head.pieces[PIECE_LINES].size = digest.bytes.count;
	}

	size_t total =
		sizeof(struct language_function) + line_bytes + name.bytes.count + file.bytes.count;
	struct language_function *function = malloc(total);
	if (!function)
		return NULL;

	char *texts = mempcpy(function->lines, lines, line_bytes);
	function->runtime = runtime;
	function->head = head;
	function->size = total;
	function->asked_address = 0;
	function->own_name_bytes = own_name_bytes;
	function->name = memcpy(texts, name.bytes.items, name.bytes.count);
	function->file = memcpy(texts + name.bytes.count, file.bytes.items, file.bytes.count);
	return function;
}

uint32_t language_function_line(const struct language_function *function, int32_t position)
{
	return position == NO_POSITION || !function->runtime->line_at ?
		       0 :
		       function->runtime->line_at(&function->head,
						  language_function_lines(function), position);
}

#include "commands/symbolize/logged_frame.h"

#include <string.h>

#include "base/cursor.h"

/* What stands between the parentheses. An offset of zero is written without 0x. */
static bool read_place(const char *text, size_t start, size_t end, struct logged_frame *frame)
{
	if (start == end)
		return true;

	const char *plus = memrchr(text + start, '+', end - start);
	if (!plus)
		return false;

	struct cursor cur = cursor_over(plus + 1, text + end - plus - 1);
	cursor_accept(&cur, "0x");
	frame->offset = cursor_digits(&cur, 16);
	frame->has_offset = true;
	frame->symbol_start = start;
	frame->symbol_length = plus - text - start;
	return !cur.failed && !cursor_remaining(&cur);
}

/* `floor` is where the last candidate began, so that no byte is searched twice. */
static bool read_frame(const char *text, size_t size, size_t floor, size_t bracket,
		       struct logged_frame *out)
{
	struct cursor cur = cursor_over(text + bracket, size - bracket);

	cursor_expect(&cur, "[0x");
	*out = (struct logged_frame){ .file_end = bracket,
				      .runtime_addr = cursor_digits(&cur, 16) };
	cursor_expect(&cur, "]");
	out->end = bracket + cur.offset;
	if (cur.failed)
		return false;

	size_t before = bracket - (bracket > 0 && text[bracket - 1] == ' ');
	if (before <= floor || text[before - 1] != ')')
		return true;

	const char *opening = memrchr(text + floor, '(', before - floor);
	if (!opening)
		return false;
	out->file_end = opening - text;
	out->has_parentheses = true;
	return read_place(text, out->file_end + 1, before - 1, out);
}

bool logged_frame_find(const char *text, size_t size, struct logged_frame *out)
{
	for (size_t from = 0;;) {
		const char *bracket = memmem(text + from, size - from, "[0x", strlen("[0x"));

		if (!bracket)
			return false;
		if (read_frame(text, size, from, bracket - text, out))
			return true;
		from = bracket - text + 1;
	}
}

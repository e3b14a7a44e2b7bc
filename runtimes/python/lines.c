#include "runtimes/python/lines.h"

/* The first byte of an entry from 3.11 on (CPython's InternalDocs/code_objects.md). */
enum {
	STARTS_ENTRY = 0x80,
	FORM_ONE_LINE = 10, /* This and the next two move the line by 0, 1 and 2. */
	FORM_NO_COLUMNS = 13,
	FORM_LONG = 14,
	FORM_NO_LINE = 15,
};

/* 3.9: pairs of bytes, which say how far the position and the line move. */
static int64_t find_in_lnotab(const struct runtime_function *function, struct cursor lines,
			      int64_t position)
{
	int64_t line = function->first_line, start = 0;

	while (cursor_remaining(&lines)) {
		start += cursor_u8(&lines);
		if (start > position)
			return line;
		line += cursor_signed(&lines, 1);
	}
	return function->pieces[PIECE_LINES].is_cut ? 0 : line;
}

/* 3.10: pairs of a range's length and its change of line. */
static int64_t find_in_ranges(int64_t line, struct cursor lines, int64_t position)
{
	for (int64_t end = 0; cursor_remaining(&lines);) {
		end += cursor_u8(&lines);

		int64_t change = cursor_signed(&lines, 1);
		bool has_line = change != INT8_MIN;
		line += has_line ? change : 0;
		if (position < end)
			return has_line && !lines.failed ? line : 0;
	}
	return 0;
}

/* Six bits a byte, the lowest first; bit 6 says that more follow. The sign is the lowest bit. */
static int64_t read_line_change(struct cursor *lines)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 36; shift += 6) {
		uint8_t byte = cursor_u8(lines);

		value |= (uint64_t)(byte & 0x3f) << shift;
		if (!(byte & 0x40))
			break;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* From 3.11: entries for one to eight instructions. Their bytes of columns are passed over. */
static int64_t find_in_locations(int64_t line, struct cursor lines, int64_t position)
{
	for (int64_t end = 0; cursor_remaining(&lines);) {
		uint8_t first = cursor_u8(&lines), form = first >> 3 & 0xf;

		if (!(first & STARTS_ENTRY))
			continue;
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += read_line_change(&lines);
		else if (form >= FORM_ONE_LINE && form < FORM_NO_COLUMNS)
			line += form - FORM_ONE_LINE;
		end += INT64_C(2) * ((first & 7) + 1);
		if (position < end)
			return form == FORM_NO_LINE || lines.failed ? 0 : line;
	}
	return 0;
}

uint32_t python_line_at(const struct runtime_function *function, struct cursor lines,
			int32_t position)
{
	int64_t line;

	if (position < 0) /* It has not started. */
		line = function->first_line;
	else if (function->version >= 11)
		line = find_in_locations(function->first_line, lines, position);
	else if (function->version == 10)
		line = find_in_ranges(function->first_line, lines, position);
	else
		line = find_in_lnotab(function, lines, position);
	return line > 0 && line <= INT32_MAX ? line : 0;
}

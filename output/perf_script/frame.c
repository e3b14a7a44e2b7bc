#include "output/perf_script/frame.h"

#include "base/array.h"
#include "base/cursor.h"
#include "base/prefix.h"

#define BLANKS " \t"
#define HEX_DIGITS "0123456789abcdef"
#define UNKNOWN "[unknown]"

bool perf_frame_has_address(const char *line)
{
	const char *start = line + strspn(line, BLANKS);
	size_t digits = strspn(start, HEX_DIGITS);

	return digits > 0 && digits <= 2 * sizeof(uint64_t) && strchr(BLANKS, start[digits]);
}

static bool cut_suffix(char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	if (length < suffix_length || strcmp(text + length - suffix_length, suffix) != 0)
		return false;
	text[length - suffix_length] = '\0';
	return true;
}

/* Returns the last "+0xOFFSET" that ends a word, or NULL. */
static char *find_offset(char *text)
{
	char *found = NULL;

	for (char *at = text; (at = strstr(at, "+0x")); at++) {
		const char *digits = at + strlen("+0x");
		size_t count = strspn(digits, HEX_DIGITS);

		if (count && strchr(BLANKS, digits[count]))
			found = at;
	}
	return found;
}

/* Returns the '(' before the binary, or NULL. A symbol can hold brackets too, so it is the last. */
static char *find_binary(char *text)
{
	char *found = NULL;

	for (char *at = text; (at = strchr(at, '(')); at++)
		if ((at == text || at[-1] == ' ') &&
		    (at[1] == '/' || at[1] == '[' || after_prefix(at, "(inlined)")))
			found = at;
	return found;
}

/* Where no offset or binary ends the symbol, one of these may: -F +insn, +insnlen, +iregs. */
static char *find_further_fields(char *text)
{
	static const char *const starts[] = { " ABI:", " ilen: ", " insn: " };

	for (size_t i = 0; i < ARRAY_LEN(starts); i++) {
		char *found = strstr(text, starts[i]);

		if (found)
			return found;
	}
	return text + strlen(text);
}

/* Other fields can follow, and a path can have brackets of its own. */
static char *take_bracketed(char *open)
{
	size_t depth = 0;

	for (char *at = open; *at; at++) {
		depth += *at == '(';
		if (*at == ')' && --depth == 0) {
			*at = '\0';
			return open + 1;
		}
	}
	cut_suffix(open, ")");
	return open + 1;
}

static void set_binary(struct perf_frame *frame, char *binary)
{
	char *offset = find_offset(binary); /* From -F +dsoff. */

	if (offset)
		*offset = '\0';
	cut_suffix(binary, " (deleted)");
	frame->is_inlined = strcmp(binary, "inlined") == 0;
	if (!frame->is_inlined && strcmp(binary, UNKNOWN) != 0)
		frame->binary = binary;
}

/* As in cairn's own names, "malloc@@GLIBC_2.2.5" is "malloc". "malloc@plt" is another function. */
static void cut_version(char *symbol)
{
	char *at = strchr(symbol, '@');
	const char *version = at ? at + strspn(at, "@") : "";

	if (at > symbol && version[0] >= 'A' && version[0] <= 'Z' &&
	    !version[strspn(version, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.")])
		*at = '\0';
}

struct perf_frame perf_frame_parse(char *text)
{
	struct perf_frame frame = { .symbol = "", .binary = "", .file = "" };

	text += strspn(text, BLANKS);

	struct cursor digits = cursor_over(text, strspn(text, HEX_DIGITS));
	frame.address = cursor_digits(&digits, 16);
	text += digits.size + strspn(text + digits.size, BLANKS);

	char *offset = find_offset(text);
	char *binary = offset ? strchr(offset, '(') : find_binary(text);
	char *end = offset ?: binary ?: find_further_fields(text);

	if (binary)
		set_binary(&frame, take_bracketed(binary));
	while (end > text && strchr(BLANKS, end[-1]))
		end--;
	*end = '\0';
	cut_version(text);
	if (!after_prefix(text, UNKNOWN))
		frame.symbol = text;
	return frame;
}

void perf_frame_add_source(struct perf_frame *frame, char *text)
{
	text += strspn(text, BLANKS);
	frame->is_inlined |= cut_suffix(text, " (inlined)");

	char *colon = strrchr(text, ':');
	if (!colon)
		return;

	struct cursor digits = cursor_over(colon + 1, strlen(colon + 1));
	uint64_t line = cursor_digits(&digits, 10);
	if (!line || line > UINT32_MAX)
		return;
	*colon = '\0';
	frame->file = text;
	frame->line = line;
}

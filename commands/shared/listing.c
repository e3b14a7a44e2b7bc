#include "commands/shared/listing.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "base/array.h"
#include "base/exit_status.h"
#include "base/log.h"
#include "base/text.h"
#include "commands/shared/options.h"

enum {
	MAX_TEXT_SIZE = 8192
};

int listing_format(const char *text, bool *is_json, struct error *err)
{
	static const char *const names[] = { [false] = "text", [true] = "json" };
	int choice = option_choice("--format", text, names, ARRAY_LEN(names), err);

	*is_json = choice == true;
	return choice;
}

void listing_print(const char *format, ...)
{
	char text[MAX_TEXT_SIZE], inert[MAX_TEXT_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	text_copy_inert(inert, sizeof(inert), text);
	fputs(inert, stdout);
}

json_t *listing_json_text(const char *text)
{
	if (!text || !text[0])
		return json_null();

	json_t *exact = json_string(text);
	if (exact)
		return exact;

	char inert[MAX_TEXT_SIZE];
	text_copy_inert(inert, sizeof(inert), text);
	return json_string(inert);
}

json_t *listing_json_address(uint64_t address)
{
	return json_sprintf("0x%" PRIx64, address);
}

void listing_print_json(json_t *value, size_t flags)
{
	json_dumpf(value, stdout, flags | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
	putchar('\n');
	json_decref(value);
}

int listing_finish(int status)
{
	if (fflush(stdout) == 0 && !ferror(stdout))
		return status;
	log_line("cannot write to standard output: %s", strerror(errno));
	return EXIT_FAILED;
}

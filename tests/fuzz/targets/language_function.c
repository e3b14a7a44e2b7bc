/* The description of a function, with its names and its table of lines. */
#include "runtimes/function.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(heap) struct language_function *function = language_function_new(data, size);

	if (!function)
		return 0;
	/* A character of one byte may take two in UTF-8. */
	assert(strlen(function->file) <= 2 * RUNTIME_MAX_TEXT_BYTES + strlen("..."));
	assert(strrchr(function->name, ')') == strchr(function->name, '\0') - 1);
	assert(language_function_line(function, NO_POSITION) == 0);
	for (int64_t position = -2; position <= INT32_MAX; position = 2 * position + 4)
		assert(language_function_line(function, (int32_t)position) <= INT32_MAX);
	return 0;
}

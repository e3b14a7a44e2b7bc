/* One function of an interpreted program, decoded from a SECTION_FUNCTION. */
#pragma once

#include "runtimes/runtime.h"

/* It is one block from malloc. The texts are UTF-8, unless the program's own were broken. */
struct language_function {
	const struct runtime *runtime;
	struct runtime_function head;
	size_t size; /* Of the block. */
	uint64_t asked_address; /* For its holder: where the process has been asked for it; or 0. */
	const char *name; /* As it is shown: "Report.build (app.py)". */
	size_t own_name_bytes; /* Of `name`, without the file. */
	const char *file;
	uint8_t lines[];
};

/* Returns NULL if the payload is malformed, or memory runs out. */
struct language_function *language_function_new(const void *payload, size_t size);

static inline struct cursor language_function_lines(const struct language_function *function)
{
	return cursor_over(function->lines, function->head.pieces[PIECE_LINES].size);
}

/* Returns 0 if the position has no line. */
uint32_t language_function_line(const struct language_function *function, int32_t position);

/* Reads a "translation": the interpreter's frames that deoptimizing at one point would make. */
#pragma once

#include "runtimes/v8/tables.h"

struct v8_translated_frame {
	uint32_t literal; /* The function's number among the code's literals. */
	int32_t bytecode_offset;
};

/*
 * Gives the frames from the outermost on. Returns how many there are, or 0 if they have no room,
 * the translation is broken, or the version's format is not known.
 */
size_t v8_translate(const struct v8_tables *code, uint32_t start, struct v8_translated_frame *out,
		    size_t room);

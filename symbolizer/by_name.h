/* From a function's name to its code: the slow way round, for names that people type. */
#pragma once

#include "symbolizer/symbolizer.h"

/*
 * The compiler moves a function's unlikely code to SYMBOL.cold, which demangles to the same name as
 * the function.
 */
enum cold_parts {
	WITH_COLD_PARTS,
	WITHOUT_COLD_PARTS,
};

/*
 * Takes a symbol, or a name as symbolizer_function gives it. Overloads and static functions share
 * names, so it fills in up to `limit` ranges, and returns how many.
 */
size_t functions_by_name(const struct binary *binary, struct symbolizer *symbolizer,
			 const char *name, enum cold_parts cold_parts, struct code_range *out,
			 size_t limit);

/* How each language's compiler is told to give what a profiler needs. */
#pragma once

#include "binary/language.h"

/* Each is a clause in the imperative, or NULL if the compiler has no flag for it. */
struct toolchain {
	const char *unwind_data;
	const char *frame_pointers;
	const char *names;
	const char *lines;
	const char *build_id;
	const char *without_unwind_data; /* What leaves it out, after "compiled with". */
};

const struct toolchain *toolchain_of(enum language language);

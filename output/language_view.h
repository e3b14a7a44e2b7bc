/* A profile as the author of a script sees it: without the native frames that run the script. */
#pragma once

#include "output/view.h"

/* The name of JIT code that its runtime did not name. Alone, it tells of no language. */
#define UNNAMED_JIT_NAME "[jit]"

/*
 * Drops the native, inlined and kernel frames of each stack that has a language's frame: a
 * FRAME_LANGUAGE, a FRAME_ESTIMATE, or a FRAME_JIT with a name. Gives the count of samples with
 * such a stack. Returns false when memory runs out.
 */
bool profile_keep_language(struct profile *profile, const struct view *view, uint64_t *out_samples);

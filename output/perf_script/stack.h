/* Turns the frames that perf script printed into a stack of the profile, in cairn's own terms. */
#pragma once

#include "output/perf_script/frame.h"
#include "output/profile.h"

/* Set the profile, which must have no locations yet, and zero the rest. */
struct perf_stacks {
	struct profile *profile;
	struct intern_table places; /* Numbered as the profile's locations are. */
};

void perf_stacks_release(struct perf_stacks *stacks);

/* The innermost frame comes first. Returns the stack, or 0 when memory runs out. */
uint32_t perf_stacks_add(struct perf_stacks *stacks, const struct perf_frame *frames, size_t count);

/* Decides where an interpreter's frames go in the native stack, and which native frames stay. */
#pragma once

#include "runtimes/runtime.h"
#include "unwinders/unwind.h"

/* In both stacks the leaf comes first. */
struct splice_input {
	const struct runtime_build *build;
	const struct unwound_stack *native;
	const uint8_t *roles; /* An enum frame_role for each native frame. */
	const struct runtime_frame *frames;
	size_t frame_count;
	bool is_cut; /* The interpreter's outer frames are missing. */
};

struct spliced_frame {
	uint16_t hosted; /* How many of the interpreter's frames it runs. */
	bool is_kept;
};

struct splice {
	/* The outermost frames, which have no native frame. They come before all the others. */
	size_t unplaced;
	/* The runtime's JIT code is running the leaf, whose position then lags. */
	bool is_leaf_compiled;
	bool is_switching; /* A frame of ROLE_SWITCHING is why the stacks do not fit. */
	struct spliced_frame native[UNWIND_MAX_FRAMES];
};

/*
 * Returns whether the two stacks fit together. If they do not, all the interpreter's frames are
 * unplaced, and only the native frames that its innermost has called are kept.
 */
bool splice_stacks(const struct splice_input *input, struct splice *out);

/* What one record adds to the profile, from when its stack is built until it is counted. */
#pragma once

#include "daemon/pipeline/stack_builder.h"
#include "output/wait_spread.h"

struct sample_row {
	struct profile_key key;
	struct profile_value value;
	struct stretch stretch; /* Only of a wait. */
};

struct sample_rows {
	struct built_stack stack;
	size_t count;
	/* A wait may have one for each kind, and release an earlier one that was held back. */
	struct sample_row items[WAIT_KIND_COUNT + 1];
};

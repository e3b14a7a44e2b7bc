/*
 * Lets large caches start afresh now and then, in a pipeline that runs for months.
 *
 * Most of what they hold is of processes that have exited, or of code that ran once. Left alone,
 * each would creep up to its limit. This way their size follows the last minutes' work.
 */
#pragma once

#include "daemon/pipeline/stack_builder.h"

/* A zeroed one is ready. */
struct renewal {
	uint64_t due_ns;
	unsigned minutes;
};

/* Call it between samples, every few seconds. */
void renewal_tend(struct renewal *renewal, struct stack_builder *builder, uint64_t time_ns);

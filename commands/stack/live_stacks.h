/* The stacks of a running process. The sandboxed worker asks for its threads in turn. */
#pragma once

#include <jansson.h>

#include "commands/stack/live_process.h"
#include "commands/stack/options.h"
#include "daemon/sandbox/child.h"
#include "daemon/sandbox/runtime_gate.h"

struct live_link {
	struct live_process *process;
	struct thread_batch *batch;
	int channel;
	size_t index; /* Of the thread in hand, in the batch. */
};

/* The side that may ptrace: answers until the worker is gone. */
void live_stacks_serve(struct live_process *process, struct thread_batch *batch,
		       struct child *worker, recipe_reader *read_recipe);
/* The worker's side. Fills in the report that the manual describes. */
int live_stacks_describe(struct live_link *link, const struct stack_options *options,
			 const struct target_access *access, json_t **out, struct error *err);

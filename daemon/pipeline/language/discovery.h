/* Finds the runtime that a process runs, so that its frames can be read. */
#pragma once

#include "daemon/pipeline/process_code.h"

/* One that cairn knows how to read. A zeroed one is none. */
struct interpreter {
	struct image *image;
	uint64_t code_address; /* Where the process has its recipe's `code_vaddr`. */
};

/* These two look for the runtime that is wanted or, with NULL, for any that BPF walks. */
struct interpreter interpreter_in_region(const struct code_region *region,
					 const struct runtime *wanted);
/* Returns the innermost that the stack passes through. */
struct interpreter interpreter_in_stack(const struct unwound_stack *stack,
					const struct runtime *wanted);
struct interpreter interpreter_at(struct process_code *code, uint64_t code_address);

struct found_runtime {
	uint64_t code_address; /* Zero if there is none. */
	struct runtime_recipe recipe;
};

/*
 * For a process that has not been sampled. It opens only the files that have a runtime's usual
 * name, and with `tries_program` the program too.
 */
struct found_runtime runtime_seek(const struct target_access *access, const struct task_ref *task,
				  bool tries_program);

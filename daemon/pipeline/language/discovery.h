/* Finds the interpreter that a process runs, so that the capture can be told to read its frames. */
#pragma once

#include "daemon/pipeline/process_code.h"

/* One that cairn knows how to read. A zeroed one is none. */
struct interpreter {
	struct image *image;
	uint64_t code_address; /* Where the process has its recipe's `code_vaddr`. */
};

/* Returns the innermost that the stack passes through. */
struct interpreter interpreter_in_stack(const struct unwound_stack *stack);
struct interpreter interpreter_at(struct process_code *code, uint64_t code_address);

/*
 * For a process that has not been sampled. It opens only the files that have an interpreter's usual
 * name, and with `tries_program` the program too. Returns a `code_address`, or 0.
 */
uint64_t interpreter_seek(const struct target_access *access, const struct task_ref *task,
			  bool tries_program);

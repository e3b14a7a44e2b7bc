/*
 * Decides whose heap may be read, and how. The worker only points at an address in a process. The
 * gate opens the file that is mapped there, and has a new confined process make the recipe from
 * that. So no offset comes from the worker, and a process that maps no known runtime is not read.
 */
#pragma once

#include "daemon/host/target_access.h"

/* As runtime_read_recipe. */
typedef bool recipe_reader(int fd, struct runtime_recipe *out);

enum {
	GATE_FILES = 16,
	GATE_PROCESSES = 64,
};

/* Set the first two fields, and zero the rest. */
struct runtime_gate {
	recipe_reader *read_recipe; /* If NULL, nothing is admitted. */
	const struct target_access *access;
	uint64_t paid_until_ns; /* When the requests so far stop counting against the next. */
	/* What was admitted lately. A slot keeps only the latest. */
	struct gate_file {
		uint64_t key;
		struct runtime_recipe recipe;
	} files[GATE_FILES];
	struct gate_process {
		uint64_t key;
		struct loaded_runtime runtime;
	} processes[GATE_PROCESSES];
};

/*
 * The caller has checked that the process is a target. `code_address` must be where it has its
 * recipe's `code_vaddr`. Fails with -EAGAIN if there have been too many requests.
 */
int runtime_gate_admit(struct runtime_gate *gate, const struct task_ref *task,
		       uint64_t code_address, struct loaded_runtime *out);
/* Counts the CPU time that an admitted request has taken against the next ones. */
void runtime_gate_charge(struct runtime_gate *gate, uint64_t worked_ns);

/*
 * A thread's true call stack, kept from the calls, returns and signals that it executes.
 * Nothing here reads an unwind table, or uses cairn's decoder.
 */
#pragma once

#include "base/hash_map.h"
#include "tests/oracle/cpu.h"

enum frame_origin {
	ORIGIN_CALL,
	ORIGIN_PLANTED, /* The kernel or makecontext stored the return address. */
	ORIGIN_INTERRUPTED, /* A signal came before the instruction at `pc` ran. */
};

/* A caller. Frames form a tree, because a suspended context keeps its own. None is freed. */
struct true_frame {
	const struct true_frame *caller;
	uint64_t pc; /* Where it will go on. */
	uint64_t sp; /* What SP will be then. */
	enum frame_origin origin;
};

/* Zeroed, it is the state of a thread that has called nothing. */
struct truth {
	const struct true_frame *top;
	struct hash_map latest_calls; /* By SP and return address. */
	/*
	 * A fiber's root, while it runs. The link register makes it the caller of what it jumps to.
	 */
	const struct true_frame *running_root;
	bool loaded_sp; /* From memory, since the last transfer of control. */
};

/* Takes account of the instruction that led from `before` to `after`. */
void truth_step(struct truth *truth, pid_t tid, enum step_kind kind, const struct cpu_state *before,
		const struct cpu_state *after);

/* Returns false, and changes nothing, unless `after` is the start of a handler of the signal. */
bool truth_enter_handler(struct truth *truth, pid_t tid, int signal, const struct cpu_state *before,
			 const struct cpu_state *after);

/*
 * Names for code made at run time, from a process's perf map and jitdump.
 *
 * Runtimes write late: some in large batches, a JVM only at its exit. So each address is looked up
 * once more when the program ends. A perf map has no times, so one that was written long before
 * may name code that has since been replaced. That is logged, and counted for the summary.
 */
#pragma once

#include "daemon/pipeline/locations.h"
#include "daemon/pipeline/tracker.h"

struct jit_names {
	struct locations *locations;
	const struct target_access *access;
	uint32_t last_serial;
	size_t memory;
	size_t max_memory; /* For all processes. Past it, no file is read further. */
	/*
	 * How often names were dropped, or not read, because of `max_memory`. The owner resets it
	 * once it has added it to its own counts.
	 */
	uint64_t times_full;
	unsigned held_jitdumps;
	unsigned logged_old_maps;
	unsigned old_maps; /* Those that still gave names when they were last looked up. */
};

/* The location's binary is the runtime, if that is a known one. */
uint32_t jit_location(struct jit_names *names, struct process *process, uint64_t runtime_addr,
		      uint64_t time_ns);
/* Looks up each address that has been seen once more, and for the last time. */
void jit_names_refresh(struct jit_names *names, struct process *process);
void jit_names_forget_locations(struct process *process);
/* Refreshes, and frees what the process holds for this. */
void jit_names_settle(struct jit_names *names, struct process *process);

/*
 * Keeps each new process and program of a command waiting until it has its probes. A uprobe is
 * bound to one process and is not inherited, so otherwise their first allocations would be missed.
 * It uses ptrace, which the kernel undoes when the calling thread ends.
 */
#pragma once

#include "daemon/run/heap/probed_processes.h"

/* Zero it and set the first field. */
struct holder {
	struct probed_processes *processes;
	int signal_fd; /* Readable when holder_serve is due; -1 if nothing is held. */
	struct hash_map loading; /* For each process that is in its loader, a struct loading. */
};

/* Returns false if the process cannot be traced. */
bool holder_start(struct holder *holder, uint32_t pid);
/* A program with LeakSanitizer is let go, and so its descendants are not held. */
bool holder_holds(const struct holder *holder, uint32_t pid);
/* Deals with one thread that has stopped, and lets it go on. Returns whether there was one. */
bool holder_serve(struct holder *holder);

/* A process that cairn forks for its own work. It dies with its parent. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Returns as fork does. The child keeps only the given descriptors, and ignores the terminal. */
pid_t child_fork(const char *name, const int *kept_fds, size_t count);
/*
 * Kills it unless it exits within the time, and reaps it. Returns its wait status; or -1 if it is
 * stuck in the kernel, where it is left.
 */
int child_end(pid_t pid, int patience_ms);

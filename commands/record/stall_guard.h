/*
 * Lets a signal end `record` while it writes to a reader that takes nothing.
 *
 * The signals that end a run stay blocked, so that none of them costs the profile. A timer looks
 * for them instead. Once one has come and an output has been stuck for a few seconds, it ends the
 * worker, which is the one that writes. Standard error, if stuck, is replaced with /dev/null.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* `last_signal` is the one that ended the run, or 0. Takes over SIGALRM. */
void stall_guard_start(pid_t worker, int last_signal);
void stall_guard_stop(void);

/* Names the output that is being written; -1 for none. */
void stall_guard_watch(int fd);
bool stall_guard_gave_up(void);

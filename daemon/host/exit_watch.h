/* Waiting for a process to exit, among other things to poll. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct exit_watch {
	/*
	 * Becomes readable when the process may have exited; -1 if none is watched. It is a pidfd
	 * or, before Linux 5.3, a timer that says when to look in /proc again.
	 */
	int fd;
	bool is_timer;
	uint32_t pid;
	uint64_t start_boot_ns; /* Tells it from a later process with the same PID. */
};

#define NO_EXIT_WATCH ((struct exit_watch){ .fd = -1 })

/* Returns false, and watches nothing, if the process has exited already. */
bool exit_watch_start(struct exit_watch *watch, uint32_t pid);
void exit_watch_release(struct exit_watch *watch);

/* Call it when the descriptor is readable. */
bool exit_watch_has_exited(const struct exit_watch *watch);

/*
 * Kills a child unless it exits within the time, and reaps it. Returns its wait status; or -1 if it
 * is stuck in the kernel, where it is left.
 */
int exit_watch_reap(pid_t pid, int patience_ms);

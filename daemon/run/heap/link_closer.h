/*
 * Closes links on threads of its own, since each close waits about 40 ms for every CPU.
 *
 * If SIGKILL comes during a close, the kernel leaves the breakpoints in the target until another
 * link on that file is closed. So one link on each file must be left for the end of the process to
 * close.
 */
#pragma once

#include <stdatomic.h>

#include "daemon/capture/heap_probes.h"

struct link_closer {
	int pipe_fds[2];
	atomic_int threads;
};

/* Returns 0 or -errno. */
int link_closer_start(struct link_closer *closer);
/* Empties the list. */
void link_closer_take(struct link_closer *closer, struct probe_links *links);
/* Ends the calling thread. The process ends once all links that were taken are closed. */
__attribute__((noreturn)) void link_closer_finish(struct link_closer *closer);

/* Closes links on a thread of its own, as the kernel waits for every CPU each time. */
#pragma once

#include "daemon/capture/heap_probes.h"

struct link_closer {
	int pipe_fds[2];
	/*
	 * Set it before giving the last links, which the end of the process then closes. If SIGKILL
	 * comes during a call of close, the kernel fails to take the breakpoints out of the target.
	 */
	bool leaves_links_open;
};

/* Returns 0 or -errno. */
int link_closer_start(struct link_closer *closer);
/* Empties the list. Those that were set last go first. */
void link_closer_take(struct link_closer *closer, struct probe_links *links);
/* Ends the calling thread. The process ends once all links are closed. */
__attribute__((noreturn)) void link_closer_finish(struct link_closer *closer);

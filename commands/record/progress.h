/* The live line on a terminal. It does nothing if standard error is anything else. */
#pragma once

#include "daemon/run/worker.h"

enum {
	PROGRESS_INTERVAL_MS = 250
};

struct progress {
	enum {
		PROGRESS_OFF,
		PROGRESS_LINE,
		PROGRESS_TITLE
	} style;
	bool shows_slowdown;
	bool is_shown;
};

/* A command that prints to the terminal keeps it to itself, and progress goes in the title. */
void progress_init(struct progress *progress, bool runs_command, bool shows_slowdown);
/* `duration_ns` is zero for no limit. */
void progress_show(struct progress *progress, const struct worker_watch *watch, uint64_t elapsed_ns,
		   uint64_t duration_ns);
void progress_deinit(struct progress *progress);

/* As in `record`, a confined worker parses all that comes from a target, and an opener serves it.
 */
#pragma once

#include "commands/shared/local_binary.h"
#include "daemon/sandbox/opener.h"

struct inspection {
	struct policy policy;
	struct debug_directories debug_directories;
	int kept_fd; /* Or -1. */
	int (*prepare)(void *context, struct error *err); /* As a child_job's. */
	/* In the worker. `channel` leads to `serve`. Returns the exit status, or -errno. */
	int (*inspect)(void *context, const struct target_access *access, int channel,
		       struct error *err);
	/* If set, this process runs it meanwhile. */
	void (*serve)(void *context, struct child *worker);
	void *context;
};

/* Returns the exit status, or -errno. */
int inspection_run(struct inspection *inspection, struct error *err);

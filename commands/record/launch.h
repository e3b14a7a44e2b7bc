/* The command of `cairn record -- COMMAND`. It is held before its exec until sampling is on. */
#pragma once

#include <signal.h>

#include "daemon/host/user.h"

struct error;

struct launch {
	pid_t pid; /* Zero if there is none, or it has been reaped. */
	const char *name;
	int channel; /* A byte goes out to let it run; an errno comes back if it cannot. */
};

/* Call it before changing signals or limits, which the command inherits. `user` may be NULL. */
int launch_init(struct launch *launch, char **command, const struct user *user, struct error *err);
/* A command that was never let run exits. */
void launch_deinit(struct launch *launch);

int launch_run(struct launch *launch, struct error *err);
/* Reaps it. Returns its status as a shell would give it. */
int launch_wait(struct launch *launch);

/* The command of `record` or `top -- COMMAND`. It is held before its exec until sampling is on. */
#pragma once

#include <signal.h>

#include "daemon/host/user.h"

struct error;

/* How the command's surroundings differ from cairn's. In a zeroed one they do not. */
struct launch_setup {
	int streams[3]; /* For each standard stream, a descriptor to take its place; or 0. */
	/* It then cannot open the terminal, and gets no signal from there. */
	bool has_own_session;
};

struct launch {
	pid_t pid; /* Zero if there is none, or it has been reaped. */
	const char *name;
	int channel; /* A byte goes out to let it run; an errno comes back if it cannot. */
	bool has_own_session;
};

/* Call it before changing signals or limits, which the command inherits. `user` may be NULL. */
int launch_init(struct launch *launch, char **command, const struct user *user,
		struct launch_setup setup, struct error *err);
/* A command that was never let run exits. */
void launch_deinit(struct launch *launch);

int launch_run(struct launch *launch, struct error *err);
/* In a session of its own, its whole process group gets the signal, as from a terminal. */
void launch_signal(const struct launch *launch, int number);
/* Reaps it. Returns its status as a shell would give it. */
int launch_wait(struct launch *launch);

/* A run of sampling that the user starts, for `record` and `top`: its target, and what ends it. */
#pragma once

#include <poll.h>

#include "commands/shared/launch.h"
#include "commands/shared/sampling_options.h"
#include "commands/shared/throttling.h"
#include "daemon/run/supervisor.h"

struct sampling {
	const struct sampling_options *options;
	const struct view_options *output;
	const struct user *invoker; /* Who ran sudo; or NULL. */
	struct user behind_sudo;
	struct user downloader;

	struct cgroup_rules cgroups;
	enum target_kind target_kind;
	struct target target;
	struct launch launch;
	struct throttling throttling;
	int signal_fd;
	int signals_received;
	int last_signal;
	struct supervisor supervisor;
};

/* Borrows both sets of options, which need not be filled in before sampling_find_target. */
void sampling_init(struct sampling *sampling, const struct sampling_options *options,
		   const struct view_options *output);
void sampling_deinit(struct sampling *sampling);

/* Call these four in order. The first checks all that can be checked before sampling starts. */
int sampling_find_target(struct sampling *sampling, struct error *err);
/* Forks the command, if there is one, and blocks the signals that end a run. */
int sampling_prepare(struct sampling *sampling, struct launch_setup setup, struct error *err);
/* The caller has set the parts of the supervisor and its plan that say where the samples go. */
int sampling_start(struct sampling *sampling, struct error *err);
/* Lets the command run, if there is one. */
int sampling_run_command(struct sampling *sampling, struct error *err);

enum sampling_state {
	SAMPLING_GOES_ON,
	SAMPLING_TIME_IS_UP,
	SAMPLING_TARGET_IS_GONE,
	SAMPLING_IS_SIGNALLED,
};

enum {
	MAX_CALLER_WAITS = 3
};

/* Call it once before the first wait. */
bool sampling_target_lives(struct sampling *sampling);
/* Waits until the supervisor or one of `waits` needs attention, or for the time at most. */
enum sampling_state sampling_wait(struct sampling *sampling, struct pollfd *waits, size_t count,
				  int timeout_ms);
uint64_t sampling_elapsed_ns(const struct sampling *sampling);
/* Call it when `signal_fd` is readable. Passes the signal on to the command, and returns it. */
int sampling_receive_signal(struct sampling *sampling);

/* Call it after the stop. Logs a line if the target has exited, and left descendants. */
void sampling_tell_of_survivors(struct sampling *sampling);
/* Ends the worker, and unloads what the kernel ran for it. */
void sampling_release_capture(struct sampling *sampling);
/*
 * The command may outlast the sampling. Returns its status as a shell would give it. If it ignores
 * a signal, a second one leaves it behind. What comes from `output_fd`, which may be -1, is copied
 * to standard output meanwhile.
 */
int sampling_wait_for_command(struct sampling *sampling, int output_fd);

struct profile_measure sampling_measure(const struct sampling_options *options, enum mode mode);
/* Names the target as inert text, and returns `out`. */
const char *sampling_title(const struct sampling_options *options, char *out, size_t size);

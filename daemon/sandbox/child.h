/*
 * The one way to start a process for cairn's own work. A child dies with its parent, and keeps only
 * the descriptors that its job lists. It has no terminal: the parent passes on what it prints.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "daemon/sandbox/remote_access.h"

/*
 * For the worker of a command that runs once. The memory is ample for the largest DWARF that is
 * read. No other worker would take over from this one, so the watchdog waits longer for it.
 */
#define COMMAND_WORKER_LIMITS \
	.max_memory_bytes = UINT64_C(4) << 30, .min_patience_seconds = PATIENCE_DWARF

/* What a child has of the world outside. */
struct child_links {
	int channel; /* To its parent. */
	struct activity *activity; /* The parent's watchdog reads it. */
	struct remote_access opener; /* If the job has one. */
	struct error err; /* The parent gets it if the child fails. */
};

struct child_job {
	const char *name; /* As ps shows it. */
	struct child *opener; /* If set, the child takes over its channel. */
	const int *kept_fds; /* Any may be -1. */
	size_t kept_count;
	/* If set, it runs before the child is confined, so it must read nothing from a target. */
	int (*prepare)(void *context, struct child_links *links);
	/* Returns the exit status, or -errno. */
	int (*run)(void *context, struct child_links *links);
	void *context;

	uint64_t max_memory_bytes; /* Zero for no limit. */
	uint32_t min_patience_seconds; /* The watchdog waits this long, or as the activity says. */
	bool has_threads;
	/* It loses all that its parent has mapped to share, such as a capture's set of targets. */
	bool shares_no_memory;
};

/* In memory that the child shares, so none of it is to be trusted. */
struct child_report {
	struct activity activity;
	struct error failure; /* From `prepare` or `run`; or "". */
};

/* The parent's side. A zeroed one is no child. */
struct child {
	pid_t pid; /* Zero once it has ended. */
	int channel;
	int output;
	struct child_report *report;
	int output_errno; /* From passing on its standard output. */

	uint32_t min_patience_seconds;
	uint64_t watched_ns;
	uint64_t seen_steps;
	uint64_t stalled_ms;
};

/* The child has no capabilities, and can reach no path, process or socket. */
int child_start_confined(struct child *child, const struct child_job *job, struct error *err);
/* The child has all that this process has. It must parse nothing that a target wrote. */
int child_start_privileged(struct child *child, const struct child_job *job, struct error *err);
/* Kills it if it still runs. */
void child_release(struct child *child);

enum child_state {
	CHILD_WORKS,
	CHILD_HAS_NEWS, /* Its channel has a message, or is closed. */
	CHILD_HANGS,
};

/* Waits up to the time for news. Call it about once a second while the child may be stalled. */
enum child_state child_watch(struct child *child, int timeout_ms);
/* Waits for a message of exactly this size. Returns false if the child ends or hangs first. */
bool child_receive(struct child *child, void *message, size_t size);
/* Passes on what it has printed. The other calls do that too. */
void child_relay(struct child *child);
/* Writes a child's bytes to a stream. If that is a terminal, control codes are replaced. */
void child_show(uint8_t *bytes, size_t size, FILE *stream);

/* Returns as exit_watch_reap does. Its report can still be read. */
int child_end(struct child *child, int patience_ms);
/* If it gave a reason for failing, copies that and returns -ECHILD. */
int child_failure(const struct child *child, struct error *err);
/* Lets it work to its end, unless it hangs. Returns its exit status, or else -errno. */
int child_finish(struct child *child, struct error *err);

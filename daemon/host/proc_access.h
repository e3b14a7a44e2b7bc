/* Answers the pipeline's requests through /proc, with this process's privileges. */
#pragma once

#include "daemon/host/target_access.h"
#include "daemon/host/user.h"

struct proc_access {
	struct target_access access; /* It opens files and reads memory, but names nothing. */
	uint32_t mount_namespace;
	const struct user *downloader; /* Borrowed. NULL forbids downloads. */
	/*
	 * When a process is gone, its files are sought under the root of another: an ancestor, or
	 * one in its mount namespace. If the caller sets this, it decides which may serve so.
	 */
	bool (*may_lend_root)(const void *context, uint32_t pid);
	const void *context;
	/* The last search for a process in a mount namespace. */
	uint32_t searched_namespace;
	uint32_t found_pid;
	uint64_t searched_ns;
};

void proc_access_init(struct proc_access *proc, const struct user *downloader);

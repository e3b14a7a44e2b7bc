/* Answers the pipeline's requests through /proc, with this process's privileges. */
#pragma once

#include "daemon/host/kallsyms.h"
#include "daemon/host/kernel_lookup.h"
#include "daemon/host/target_access.h"
#include "daemon/host/user.h"

struct proc_access {
	struct target_access access;
	uint32_t mount_namespace;
	const struct user *downloader; /* Borrowed. NULL forbids downloads. */
	bool lacks_bpf; /* The caller may set it. */
	struct kernel_lookup kernel;
	struct kallsyms kallsyms;
	/* The last search for a process in a mount namespace. */
	uint32_t searched_namespace;
	uint32_t found_pid;
	uint64_t searched_ns;
};

void proc_access_init(struct proc_access *proc, const struct user *downloader);
void proc_access_deinit(struct proc_access *proc);

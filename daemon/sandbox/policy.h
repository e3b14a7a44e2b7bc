/* What the opener may hand to a worker. It assumes that a target has taken the worker over. */
#pragma once

#include "daemon/capture/sampler.h"
#include "daemon/host/user.h"
#include "daemon/sandbox/runtime_gate.h"
#include "daemon/sandbox/set_aside.h"

/* All is borrowed. A zeroed policy allows nothing. */
struct policy {
	/* The targets are those of the sampler or, if there is none, these processes. */
	struct sampler *sampler;
	const uint32_t *pids;
	size_t pid_count;

	bool allows_jit_names; /* Perf maps and jitdumps. */
	bool allows_host_packages; /* The lists of their files, even with no target. */
	bool allows_source; /* Source files, as source_file_reopen chooses them. */
	bool allows_any_path; /* For a core dump, which may name a binary anywhere. */
	const char *const *debug_directories;
	size_t debug_directory_count;
	recipe_reader *read_recipe; /* NULL forbids reading the heaps of runtimes. */
	const struct user *downloader; /* NULL forbids downloads. */
	const struct set_aside *set_aside; /* May be NULL. */
};

enum membership policy_check_target(const struct policy *policy, const struct sample_task *task);
/* Serves as a proc_access's `may_lend_root`. */
bool policy_may_lend_root(const void *policy, uint32_t pid);

/* The first is asked before a file is opened, and the second after. */
bool policy_allows_request(const struct policy *policy, const struct file_request *request,
			   enum membership membership);
bool policy_allows_contents(const struct policy *policy, enum file_kind kind, int fd);

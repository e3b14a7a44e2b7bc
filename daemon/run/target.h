/* The processes that are sampled: which they are at the start, and when they are gone. */
#pragma once

#include "daemon/capture/sampler.h"
#include "daemon/host/exit_watch.h"
#include "daemon/host/target_access.h"

struct target {
	enum target_kind kind;
	const struct cgroup_rules *cgroups; /* Borrowed. */
	/* Those that were named; after target_mark, their descendants too. */
	VECTOR(uint32_t) pids;
	size_t named_count;
	bool may_have_children;
	size_t next_watched;
	struct exit_watch watched;
};

void target_init(struct target *target, enum target_kind kind);
void target_deinit(struct target *target);

/* A thread's ID stands for its process. */
int target_add_process(struct target *target, uint32_t id, struct error *err);

/* Tells the sampler, which from then on follows forks. */
int target_mark(struct target *target, struct sampler *sampler, struct error *err);
/* Without BPF, following takes a call whenever the descriptor, which may be -1, is readable. */
int target_forks_fd(const struct sampler *sampler);
void target_follow_forks(const struct sampler *sampler);

struct pid_list {
	VECTOR(uint32_t) pids;
};

static inline void pid_list_release(struct pid_list *list)
{
	vector_deinit(&list->pids);
}

/* Those whose mappings are worth reading at the start, in case they are gone by their first sample.
 */
void target_list_members(const struct target *target, struct pid_list *out);
enum membership target_membership(const struct target *target, const struct sampler *sampler,
				  uint32_t pid);

/*
 * Points `watched` at a process that is still running: a named one or, if `descendants` is set,
 * any target. Returns false if there is none.
 */
bool target_watch_next(struct target *target, const struct sampler *sampler, bool descendants);

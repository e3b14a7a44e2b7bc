/* The processes that are sampled: which they are at the start, and when they are gone. */
#pragma once

#include "daemon/capture/sampler.h"
#include "daemon/host/exit_watch.h"

struct target {
	/* Those that were named; after target_mark, their descendants too. */
	VECTOR(uint32_t) pids;
	size_t named_count;
	bool may_have_children;
	size_t next_watched;
	struct exit_watch watched;
};

void target_init(struct target *target);
void target_deinit(struct target *target);

/* A thread's ID stands for its process. */
int target_add_process(struct target *target, uint32_t id, struct error *err);

/* Tells the sampler, which from then on follows forks. */
int target_mark(struct target *target, struct sampler *sampler, struct error *err);

struct pid_list {
	VECTOR(uint32_t) pids;
};

static inline void pid_list_release(struct pid_list *list)
{
	vector_deinit(&list->pids);
}

/* Lists those whose mappings are worth reading now, in case they are gone by their first sample. */
void target_list_members(const struct target *target, const struct sampler *sampler,
			 struct pid_list *out);
/* Lists all that are targets now. It searches /proc. */
void target_list_living(const struct target *target, const struct sampler *sampler,
			struct pid_list *out);

/*
 * Points `watched` at a process that is still running: a named one or, if `descendants` is set,
 * any target. Returns false if there is none.
 */
bool target_watch_next(struct target *target, struct sampler *sampler, bool descendants);

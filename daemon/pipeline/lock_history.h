/*
 * The recent wakings through each futex. In a convoy, the thread that ends a wait has mostly just
 * waited itself, and passes the lock on. Who held it before that shows in the earlier wakings.
 */
#pragma once

#include "bpf/sample.h"
#include "daemon/pipeline/stack_builder.h"

struct lock_release {
	struct sample_waker waker;
	struct built_stack stack;
	/* One who waited on this futex has also woken through it. So it is a lock, not a signal. */
	bool is_passed_on;
	uint64_t previous; /* The number of the last release of the same lock; or 0. */
};

/* A zeroed one is empty. */
struct lock_history {
	struct lock_tables *tables;
	uint64_t count;
};

/* Returns the release's number, or 0 if there is no memory. It fills in `previous`. */
uint64_t lock_history_add(struct lock_history *history, struct lock_release release);
/* Returns NULL for one that has been forgotten. */
const struct lock_release *lock_history_get(const struct lock_history *history, uint64_t number);
/* Goes back from a release to the first after the time, whose thread then held the lock. */
const struct lock_release *lock_history_holder(const struct lock_history *history,
					       const struct lock_release *release,
					       uint64_t time_ns);

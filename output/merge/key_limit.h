/*
 * Keeps a merger's keys within its selection's `max_keys`, by telling fewer samples apart.
 *
 * Each step only joins keys, and the steps come in a fixed order. So the result is the same in
 * whatever order, and in whatever sums, the samples arrive.
 */
#pragma once

#include "output/merge.h"

/* Needs both locks. Returns false when memory runs out. */
bool merger_limit_keys(struct merger *merger);

/*
 * Brings up to date a key that was made when ticks were `tick_ms` long, and threads may still have
 * been apart. Needs either lock.
 */
static inline void merger_update_key(const struct merger *merger, uint32_t tick_ms,
				     struct profile_key *key)
{
	if (tick_ms != merger->profile->tick_ms)
		key->tick /= merger->profile->tick_ms / tick_ms;
	if (key->task < merger->joined_tasks.count)
		key->task = merger->joined_tasks.items[key->task];
}

/*
 * What was copied of each sleeping thread at the last look. top looks every second, and a thread
 * that has not run since has the same stack. Finding a Python thread's frames takes a walk over all
 * threads, so a thousand of them would otherwise take seconds each time.
 */
#pragma once

#include "base/hash_map.h"
#include "daemon/host/sample_record.h"

/* A zeroed one is empty. Once it is full, further threads are copied at every look. */
struct sleeper_copies {
	struct hash_map by_thread;
	size_t bytes;
	uint64_t looks;
};

/* `stamp` is a hash of all that the copy depends on. Returns whether there was such a copy. */
bool sleeper_copies_find(struct sleeper_copies *copies, uint32_t tid, uint64_t stamp,
			 struct sample_record *out);
void sleeper_copies_keep(struct sleeper_copies *copies, uint64_t stamp,
			 const struct sample_record *record);
/* Call it after each look. Frees the copies that it had no use for. */
void sleeper_copies_sweep(struct sleeper_copies *copies);

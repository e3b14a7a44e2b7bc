/*
 * Lets a worker count a wait before it has ended, and still count each moment of it once.
 *
 * A record of a wait covers all of it so far, whether it comes from the opener's look at a sleeping
 * thread or from the thread's waking. This takes off the weight that an earlier record has brought.
 * The length stays, so that a profile's longest wait is true.
 */
#pragma once

#include "base/hash_map.h"
#include "daemon/host/sample_record.h"
#include "output/profile.h"

/* Zero it to begin. It lasts as long as the process. */
struct open_waits {
	uint64_t start_ns; /* No time before this counts, as an earlier worker may have had it. */
	struct hash_map counted_until_ns; /* By thread, for those that were seen asleep. */
	struct sample_record *trimmed;
};

/* Call it for each thread that is seen asleep, before any newer record of it is trimmed. */
void open_waits_note(struct open_waits *waits, uint32_t tid);
/* Forgets the threads whose last record is older than the time. */
void open_waits_forget(struct open_waits *waits, uint64_t before_ns);

/* Returns the record, or a lighter copy that lasts until the next call; NULL for lack of memory. */
const void *open_waits_trim(struct open_waits *waits, const void *record, size_t size);
/* A small part of a long wait rounds to no wait at all, and a block would leave its time out. */
void open_waits_round_up_counts(struct profile *profile);

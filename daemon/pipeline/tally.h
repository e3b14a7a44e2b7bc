/* The counts that say how far a profile can be trusted. */
#pragma once

#include "daemon/pipeline/causes.h"
#include "daemon/pipeline/locations.h"

struct incomplete_count {
	enum cause cause;
	uint32_t subject; /* A string of the profile, as cause_describe takes it; or 0. */
	uint32_t remedy; /* Likewise. */
	uint32_t mark; /* The location that stands for the missing root. */
	uint64_t samples;
};

/* What is given up for lack of memory, in this order. */
enum shed_detail {
	SHED_CACHES, /* Counts the times. What they held is read again, so no detail is lost. */
	SHED_INLINED_CALLS, /* Counts the times that a binary's, or a block's, were left out. */
	SHED_MAPPINGS,
	SHED_JIT_NAMES, /* Counts the times that some of a process's were dropped. */
	SHED_STACKS,
	SHED_SAMPLES, /* These count as lost too. */
	SHED_KINDS,
};

struct sample_counts {
	uint64_t samples;
	uint64_t verdicts[VERDICT_COUNT];
	uint64_t steps[METHOD_COUNT];
	uint64_t without_user_stack;
	uint64_t without_bytes;
	uint64_t deferred_chains;
	uint64_t lost;
	uint64_t side_band_gaps;
	uint64_t side_band_lost;
	uint64_t throttles;
	uint64_t shed[SHED_KINDS];
};

/* In bytes, as samples estimate them. */
struct heap_counts {
	uint64_t unwatched_bytes; /* A table was full, so they are never shown as live. */
	uint64_t doubtful_bytes; /* Their release may have been lost. Nor are these. */
	uint64_t bytes_at_exit; /* The part of what is live whose process has exited. */
	double variance; /* Of what is live. */
	uint64_t longest_period; /* The most that a smaller block has stood for. */
};

struct tally {
	struct sample_counts counts;
	struct heap_counts heap;
	/* Ended by a waker that had itself waited for most of that time, and not on the same futex.
	 */
	uint64_t second_hand_wait_ns;
	uint64_t counted_by_perf; /* The target's events or nanoseconds of CPU; 0 if unknown. */
	VECTOR(struct incomplete_count) incomplete; /* The largest first, once finished. */
	const struct locations *locations; /* Once finished. They tell why a name is missing. */
	const uint32_t *oversized; /* Once finished: paths of binaries with too much DWARF. */
	size_t oversized_count;
	unsigned old_perf_maps; /* Once finished: those written long before they gave names. */
};

void tally_deinit(struct tally *tally);

/* Returns the location of the cause's mark, or 0 if there is no room. */
uint32_t tally_mark(struct tally *tally, struct locations *locations, enum cause cause,
		    uint32_t subject, uint32_t remedy);
/* Counts a sample that was kept with this mark. */
void tally_count_mark(struct tally *tally, uint32_t mark);
/* Call it once, when all names are settled. */
void tally_finish(struct tally *tally, const struct locations *locations);

/* Keeps a CPU from making more records than can be copied, by doubling the period between them. */
#pragma once

#include <linux/types.h>

enum {
	/* The period doubles at twice this many records a window, and halves at half. */
	RECORDS_PER_WINDOW = 50
};

struct pace {
	__u64 window_start_ns;
	__u32 records; /* Whoever makes one adds it. */
	__u32 doublings;
};

/* Returns `shortest`, doubled as often as the pace needs, but only while it is below `limit`. */
static inline __attribute__((always_inline)) __u64
paced_period(struct pace *pace, __u64 now_ns, __u64 window_ns, __u64 shortest, __u64 limit)
{
	__u64 elapsed_ns = now_ns - pace->window_start_ns;

	if (pace->records >= 2 * RECORDS_PER_WINDOW) {
		pace->doublings += shortest << pace->doublings < limit;
	} else if (elapsed_ns >= window_ns) {
		__u64 halvings = elapsed_ns / window_ns - (pace->records > RECORDS_PER_WINDOW / 2);

		pace->doublings -= halvings < pace->doublings ? halvings : pace->doublings;
	} else {
		return shortest << pace->doublings;
	}
	pace->window_start_ns = now_ns;
	pace->records = 0;
	return shortest << pace->doublings;
}

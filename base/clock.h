#pragma once

#include <stdint.h>
#include <time.h>

#define DAY_SECONDS 86400
#define MS_PER_SECOND 1000
#define HOUR_MS (INT64_C(3600) * MS_PER_SECOND)
#define US_PER_MS 1000
#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

static inline uint64_t timespec_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

/* How far a time namespace's clocks are ahead of the kernel's own. */
struct clock_offsets {
	int64_t monotonic_ns;
	int64_t boottime_ns;
};

/*
 * BPF and perf stamp their records by the kernel's own clocks, whatever time namespace cairn is in.
 * After this call, which must come first, clock_ns gives those too, here and in forked children.
 */
void clock_init(void);
struct clock_offsets clock_own_offsets(void);
/* Zero if the thread is gone, or the kernel has no time namespaces. */
struct clock_offsets clock_offsets_of(uint32_t tid);

uint64_t clock_ns(clockid_t clock);

static inline int64_t clock_ms(clockid_t clock)
{
	return (int64_t)(clock_ns(clock) / NS_PER_MS);
}

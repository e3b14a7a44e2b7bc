/* A limit on a rate. Each use is paid for in time, and may be paid for later, up to a point. */
#pragma once

#include <stdbool.h>

#include "base/clock.h"

/* `*paid_until_ns` starts at 0. Returns false if more than `burst_ns` is owed already. */
static inline bool allowance_pay(uint64_t *paid_until_ns, uint64_t cost_ns, uint64_t burst_ns)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (*paid_until_ns < now_ns)
		*paid_until_ns = now_ns;
	if (*paid_until_ns - now_ns > burst_ns)
		return false;
	*paid_until_ns += cost_ns;
	return true;
}

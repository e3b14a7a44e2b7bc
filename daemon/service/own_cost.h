/* What the daemon's own processes use. */
#pragma once

#include "daemon/run/supervisor.h"

int64_t own_cpu_ms(const struct supervisor *supervisor);
/* The proportional set size, which takes a millisecond or so to find. */
int64_t own_memory_bytes(const struct supervisor *supervisor);

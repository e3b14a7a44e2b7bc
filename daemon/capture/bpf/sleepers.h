/* The time that no record has told of when a run ends: waits that go on, and unsampled running. */
#pragma once

#include "daemon/capture/bpf/sleeper_copies.h"

struct sampler_bpf;

/*
 * Returns a file in memory, or -errno. It holds records up to `end_ns`, each after its size as a
 * uint64_t. A thread that wakes meanwhile is left to the ring.
 */
int sleepers_collect(const struct sampler_bpf *programs, struct sleeper_copies *copies,
		     uint64_t end_ns);

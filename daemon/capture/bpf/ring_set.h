/* The BPF ring buffers that carry samples: how many a host gets, and of what size. */
#pragma once

#include <stdint.h>

#include "bpf/sample.h"

/* They have one reader at a time. */
struct ring_set {
	int fds[MAX_RINGS];
	uint32_t count;
	uint32_t ring_bytes; /* Of each. */
};

/* It has no descriptors yet. */
struct ring_set ring_set_plan(unsigned rate_hz, unsigned cpus);
/*
 * Borrows the first ring, which the BPF object has, and makes the others. If there are any, all go
 * into the array of maps. Returns 0 or -errno.
 */
int ring_set_open(struct ring_set *set, int first_fd, int array_fd);
void ring_set_close(struct ring_set *set);

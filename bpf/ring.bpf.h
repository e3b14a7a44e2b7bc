/* The rings that carry samples to user space, and who may have how much of one. */
#pragma once

#include "bpf/target.bpf.h"

enum {
	/* Once a ring is half full, a sample may take one part in this many of what is left. */
	CROWDED_SHARES = 32,
};

/* In a map of its own, because the worker may write to it and not to target_pids. */
struct sampler_state state SEC(".data");

/* The loader sets the size. */
struct ring_map {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, SAMPLE_PAGE_SIZE);
} first_ring SEC(".maps");

/* Filled only if there are several, since that takes an RCU grace period. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, MAX_RINGS);
	__type(key, __u32);
	__array(values, struct ring_map);
} rings SEC(".maps");

/* A ring has one spin lock, so only a few neighbouring CPUs share it. */
static __always_inline void *current_ring(void)
{
	if (settings.ring_count <= 1)
		return &first_ring;

	__u32 index = bpf_get_smp_processor_id() / CPUS_PER_RING % settings.ring_count;
	return bpf_map_lookup_elem(&rings, &index);
}

/* Global: its branches are verified once. */
GLOBAL_FUNCTION __u64 wakeup_flag(int is_urgent)
{
	void *ring = current_ring();

	if (!ring || state.reader_woken ||
	    (!is_urgent && bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) < settings.ring_bytes / 4))
		return BPF_RB_NO_WAKEUP;
	state.reader_woken = true;
	return BPF_RB_FORCE_WAKEUP;
}

/*
 * How many bytes of stack a sample may bring now. It shrinks as the ring fills, so the largest
 * stacks are refused first and cannot crowd out the rest. The last eighth is kept for samples
 * without their bytes. Global: its branches are verified once.
 */
GLOBAL_FUNCTION __u64 ring_allowance(void)
{
	void *ring = current_ring();
	if (!ring)
		return 0;

	__u64 used = bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA);
	__u64 limit = settings.ring_bytes - settings.ring_bytes / 8;
	if (used >= limit)
		return 0;
	return used < settings.ring_bytes / 2 ? limit - used : (limit - used) / CROWDED_SHARES;
}

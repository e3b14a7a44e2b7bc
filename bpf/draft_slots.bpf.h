/*
 * Which draft a program may use. Most programs cannot be preempted, and use their CPU's. One on a
 * uprobe can be, though it stays on its CPU. So it takes one of several that the CPU has.
 */
#pragma once

#include "bpf/heap.h"
#include "bpf/machine.h"
#include "bpf/portable.bpf.h"
#include HOST_BPF_HEADER
/* It needs the types of the one above. */
#include "bpf/target.bpf.h"

struct draft_slots {
	__u64 takers[HEAP_DRAFTS_PER_CPU];
	__u64 owners[HEAP_DRAFTS_PER_CPU]; /* As bpf_get_current_pid_tgid gives them; or 0. */
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct draft_slots);
} draft_slots SEC(".maps");

static __always_inline struct draft_slots *current_slots(void)
{
	return bpf_map_lookup_elem(&draft_slots, &(__u32){ 0 });
}

/* Returns whether there was a free one. */
GLOBAL_FUNCTION int take_draft_slot(void)
{
	struct draft_slots *slots = current_slots();

	for (int i = 0; slots && i < HEAP_DRAFTS_PER_CPU; i++) {
		atomic_add(&slots->takers[i], 1);
		if (slots->takers[i] == 1) {
			slots->owners[i] = bpf_get_current_pid_tgid();
			return true;
		}
		atomic_add(&slots->takers[i], -1);
	}
	return false;
}

GLOBAL_FUNCTION __u32 own_draft_slot(void)
{
	const struct draft_slots *slots = current_slots();
	__u64 self = bpf_get_current_pid_tgid();
	__u32 slot = 0;

	for (int i = 1; slots && i < HEAP_DRAFTS_PER_CPU; i++)
		if (slots->owners[i] == self)
			slot = i;
	return bpf_get_smp_processor_id() * HEAP_DRAFTS_PER_CPU + slot;
}

static __always_inline void release_draft_slot(void)
{
	struct draft_slots *slots = current_slots();
	__u32 slot = own_draft_slot() % HEAP_DRAFTS_PER_CPU;

	if (slots) {
		slots->owners[slot] = 0;
		atomic_add(&slots->takers[slot], -1);
	}
}

static __always_inline __u32 draft_slot(void)
{
	return settings.heap_period ? own_draft_slot() : bpf_get_smp_processor_id();
}

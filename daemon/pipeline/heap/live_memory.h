/* The sampled memory that the targets have not given back, and which row each part belongs to. */
#pragma once

#include "base/hash_map.h"
#include "bpf/heap.h"
#include "daemon/pipeline/tally.h"

struct live_block {
	struct profile_key key;
	uint64_t address;
	uint64_t size;
	uint64_t weight; /* The bytes that it stands for. */
	uint64_t born_ns;
};

/* Set the first three fields, and zero the rest. The profile's stacks must never be forgotten. */
struct live_memory {
	struct profile *profile;
	struct heap_counts *counts;
	const volatile struct heap_state *state;

	struct hash_map processes;
	VECTOR(struct left_block) left; /* By the processes that have exited. */
};

/* When a record was made. */
struct heap_moment {
	uint32_t pid;
	uint32_t tick;
	uint64_t time_ns;
};

/* Whether the event is worth a row. A mapping that moves is so only if the old one had one. */
bool live_memory_wants(const struct live_memory *live, uint32_t pid,
		       const struct sample_heap *event);
/* Takes memory whose row has just been counted as allocated. */
void live_memory_add(struct live_memory *live, struct heap_moment now,
		     const struct sample_heap *event, struct profile_key key, uint64_t weight);
/* Takes the event of a record that has SAMPLE_IS_RELEASE. */
void live_memory_release(struct live_memory *live, struct heap_moment now,
			 const struct sample_heap *event);
/* Weighs the rows by what is still live. `exits_count_from_ns` is as in pipeline_clock. */
void live_memory_finish(struct live_memory *live, uint32_t last_tick, uint64_t exits_count_from_ns);

/* The bytes that a sampled event stands for. Mappings are whole pages. */
uint64_t heap_event_weight(const struct sample_heap *event, uint64_t sampled_weight);

/* The state of the making of one file's plan, which the choice of exits and of entries share. */
#pragma once

#include "base/hash_map.h"
#include "binary/frame_section.h"
#include "daemon/pipeline/heap/allocators.h"
#include "daemon/pipeline/heap/probe_plan.h"
#include "unwinders/probe_step.h"

enum {
	MAX_STRAIGHT_STEPS = 64
};

/* A way into an instruction. */
struct edge {
	uint64_t to;
	uint64_t from; /* The jump or branch; or 0 after a call, and at the entry. */
	bool is_taken;
	bool is_to_stub; /* Of the PLT, for a function in another file or an ifunc. */
	bool returns_first_argument; /* That function does. */
};

struct planner {
	const struct probe_machine *machine;
	struct elf_file *file;
	struct frame_section *frames;
	struct allocator_functions functions;
	struct probe_plan *plan;
	bool failed;

	/* Of the function that is being followed. */
	const struct allocator_function *function;
	VECTOR(struct edge) edges;
	struct hash_map visited;
	bool has_unknown_paths; /* It jumps through a register, or has an exit with no probe. */
};

/* Returns NULL if the instruction has no probe. */
struct heap_site *planner_find_site(const struct planner *planner, uint64_t elf_vaddr);
/* Finds or adds the site. Past the limit it fails the plan, and returns the last. */
struct heap_site *planner_site_at(struct planner *planner, uint64_t elf_vaddr);

static inline bool has_exit(const struct heap_site *site)
{
	return site && (site->exits[0].kind || site->exits[1].kind);
}

/* One walk up a stack: its state, and the step from a frame to its caller. */
#pragma once

#include "unwinders/snapshot.h"
#include "unwinders/unwind.h"

struct walk {
	const struct snapshot *snapshot;
	const struct code_map *code;
	enum unwind_preference preference;
	struct unwound_stack *out;

	struct position next;
	uint64_t address_bits; /* Those of a return address that are not its signature. */
	/* The link register is known only in a frame that was interrupted. */
	uint64_t link;
	size_t link_frame;
	const struct code_region *region; /* Of the last frame: the next is usually in it too. */
	struct goroutine goroutine;
	bool left_the_tables;
	bool passed_scheduler; /* Go's, which works for no goroutine. */
	bool passed_handover; /* Registers were lost there, through no fault of a table. */

	/* All registers are tracked only on demand, and so lag behind. */
	const struct registers *registers; /* The snapshot's, or later `replayed`. */
	struct registers *replayed;
	size_t registers_frame;
};

static inline const struct code_region *walk_find_region(struct walk *walk, uint64_t runtime_addr)
{
	const struct code_region *region = walk->region;

	if (region && runtime_addr >= region->start && runtime_addr < region->end)
		return region;

	/* Wine runs 32-bit and 64-bit code in one process, and their rules do not mix. */
	region = walk->code->find(walk->code->context, runtime_addr);
	if (region && region->kind == REGION_BINARY &&
	    unwind_table_arch(region->table) != walk->snapshot->arch)
		region = NULL;
	return walk->region = region;
}

/* Makes the caller the next position. */
void walk_move_to(struct walk *walk, const struct registers *caller);
/* Replays the steps taken so far, this time for every register. */
void walk_catch_up_registers(struct walk *walk, size_t wanted_frame);
/* Moves on to the caller of `frame`, which is the last, or says why it cannot. */
enum unwind_stop walk_step(struct walk *walk, struct unwind_frame *frame);

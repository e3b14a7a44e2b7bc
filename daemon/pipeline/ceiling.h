/*
 * Keeps the pipeline under its ceiling on memory, which the kernel enforces by making malloc fail.
 *
 * Each large consumer has a share of the ceiling as its own limit. Together they may still reach
 * it, and libdw's data has no limit. Detail is then shed in the order of enum shed_detail.
 */
#pragma once

#include "daemon/pipeline/java/jvms.h"
#include "daemon/pipeline/namer.h"
#include "daemon/pipeline/tally.h"

/* The parts of the ceiling that each consumer may have: 4 is a quarter. */
enum ceiling_share {
	SHARE_OF_CACHE =
		4, /* For the binaries' tables; as much for JIT names, and half for JVMs. */
	SHARE_OF_MAPPINGS = 4,
	SHARE_OF_PROFILE = 4,
	SHARE_OF_SIDE_BAND = 8,
};

struct ceiling {
	size_t max_bytes; /* Zero if there is none, though memory can run out all the same. */
	bool keeps_room_for_others; /* The profile is emptied often, and must have room for each
				       process. */
	struct namer *namer;
	struct tracker *tracker;
	struct tally *tally;
	struct jvms *jvms;
};

/* What a sample can add many of. */
static inline size_t profile_rows(const struct profile *profile)
{
	return profile->stacks.count + profile->locations.count;
}

/* How much of a sample the profile has room for. */
enum sample_room {
	ROOM_FOR_STACK,
	ROOM_FOR_LEAF,
	ROOM_FOR_TASK,
	ROOM_FOR_NOTHING,
};

/* The process may be NULL. Those that filled the profile are the first to lose their stacks. */
enum sample_room ceiling_room_for(const struct ceiling *ceiling, const struct process *process);
/* Whether the names in an emptied profile take so much room that they should be forgotten. */
bool ceiling_needs_names_forgotten(const struct ceiling *ceiling);

/* These two close images, so neither may be called while a stack is being unwound or named. */

/* Sheds if the heap is near the ceiling. Call it about once a second, and after reading DWARF. */
void ceiling_keep(struct ceiling *ceiling);
/* Sheds after malloc has failed, so that the step that needed the memory can be tried again. */
void ceiling_relieve(struct ceiling *ceiling);

/* These take detail out of the profile once its names are settled. No sample may follow. */

/* Returns whether there were any. */
bool ceiling_drop_inlined_calls(struct ceiling *ceiling);
/*
 * Leaves only a mark of each deeper stack. The profile's keys can then be read only by number. If
 * it returns false for a depth of 0, they cannot be read at all.
 */
bool ceiling_cut_stacks(struct ceiling *ceiling, size_t max_depth);
/* Drops the inlined calls if a writer would have no room for them. */
void ceiling_fit_for_writing(struct ceiling *ceiling);

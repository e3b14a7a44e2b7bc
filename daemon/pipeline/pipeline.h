/*
 * Turns samples into a profile: finds each one's process, unwinds it, and names its frames.
 *
 * It needs no privileges: all that it knows of a target comes in records, or through the
 * target_access. Not for use from several threads.
 */
#pragma once

#include "daemon/pipeline/jit_names.h"
#include "daemon/pipeline/kernel_names.h"
#include "daemon/pipeline/native_names.h"
#include "daemon/pipeline/recent_stacks.h"
#include "daemon/pipeline/tally.h"
#include "daemon/pipeline/task_labels.h"
#include "output/view.h"

struct pipeline_options {
	enum unwind_preference preference;
	const struct view *view; /* If set, tasks keep only what it shows. */
	uint32_t tick_ms; /* How finely samples keep their time; zero for not at all. */
	int64_t origin_ms;
	uint64_t max_memory_bytes; /* Zero for no ceiling. */
	bool inlines;
	bool lines;
	bool downloads;
	const char *const *debug_directories;
	size_t debug_directory_count;
	unsigned max_descriptors;
};

/* Callers may read `profile`, `tally` and `native.oversized`, and adopt through `tracker`. */
struct pipeline {
	struct pipeline_options options;
	struct profile profile;
	struct tally tally;
	struct tracker tracker;
	struct images images;
	struct locations locations;
	struct native_names native;
	struct kernel_names kernel;
	struct jit_names jit;
	struct task_labels labeller;
	int64_t wall_clock_offset_ns; /* The caller keeps it up to date. */
	uint64_t end_ns; /* Likewise: no time after it counts. Zero until it is known. */
	uint64_t swept_ns;
	struct unwound_stack unwound;
	struct recent_stacks recent;
};

/*
 * Borrows the access, and what the options and the source point to. NULL if memory runs out. It
 * lasts as long as the process does.
 */
struct pipeline *pipeline_new(const struct pipeline_options *options,
			      const struct target_access *access, struct side_band_source source);

static inline int64_t pipeline_wall_ms(const struct pipeline *pipeline, uint64_t time_ns)
{
	return ((int64_t)time_ns + pipeline->wall_clock_offset_ns) / (int64_t)NS_PER_MS;
}

struct process_code;

/* Names a frame that was just unwound. Returns 0 if there is no room. */
uint32_t pipeline_frame_location(struct pipeline *pipeline, const struct process_code *code,
				 const struct unwind_frame *frame);

/* Takes a record of the ring. */
void pipeline_add_sample(struct pipeline *pipeline, const void *record, size_t size);
/* Says that all samples before the time have been added, and does the housekeeping. */
void pipeline_advance(struct pipeline *pipeline, uint64_t time_ns);
/* Brings the counts up to date, and with `all_names` also lines, inlined calls and JIT names. */
void pipeline_settle(struct pipeline *pipeline, bool all_names);
/* After settling all names: empties the profile, and keeps within the ceiling on memory. */
void pipeline_forget_samples(struct pipeline *pipeline);
/* After settling the counts: gives all names their last form. No sample may follow. */
void pipeline_finish(struct pipeline *pipeline);

/*
 * Turns samples into a profile: finds each one's process, unwinds it, and names its frames.
 *
 * It needs no privileges: all that it knows of a target comes in records, or through the
 * target_access. Not for use from several threads.
 */
#pragma once

#include "bpf/heap.h"
#include "daemon/pipeline/frame_stage.h"
#include "daemon/pipeline/tally.h"
#include "output/view.h"

struct pipeline;

struct pipeline_options {
	struct naming_options naming; /* The pipeline sets its limits on memory. */
	struct frame_rewriter rewriter;
	/* As in struct sampler. NULL if the capture reads no interpreter's frames. */
	volatile struct function_wishes *function_wishes;
	const volatile struct heap_state *heap; /* NULL if no allocator is probed. */
	const struct view *view; /* If set, tasks keep only the labels that the view shows. */
	uint32_t tick_ms; /* How finely samples keep their time; zero for not at all. */
	int64_t origin_ms;
	uint64_t max_memory_bytes; /* Zero for no ceiling. */
	bool keeps_profile; /* Its samples are never forgotten. */
};

/* What the pipeline needs to know about time. The caller keeps it up to date. */
struct pipeline_clock {
	int64_t wall_offset_ns; /* CLOCK_REALTIME less CLOCK_MONOTONIC. */
	uint64_t resumed_ns; /* Samples before this were taken while no worker had the side band. */
	uint64_t end_ns; /* No time after the end of the run counts. Zero until it is known. */
	/* What a process had not freed is live if it exited then or later. Zero for never. */
	uint64_t exits_count_from_ns;
};

/*
 * Borrows the access, and what the options and the source point to. Returns NULL if memory runs
 * out. The pipeline lasts as long as the process does.
 */
struct pipeline *pipeline_new(const struct pipeline_options *options,
			      const struct target_access *access, struct side_band_source source);

struct profile *pipeline_profile(struct pipeline *pipeline);
const struct target_access *pipeline_access(const struct pipeline *pipeline);
struct tally *pipeline_tally(struct pipeline *pipeline);
struct pipeline_clock *pipeline_clock(struct pipeline *pipeline);
int64_t pipeline_wall_ms(const struct pipeline *pipeline, uint64_t time_ns);

/*
 * Reads a process's mappings now, in case it is gone by its first sample. A launcher is cairn on
 * its way to running the command, and its samples do not count until it calls exec.
 */
void pipeline_adopt(struct pipeline *pipeline, uint32_t pid, bool is_launcher);
/*
 * Has the frames of a process's runtime read from its next sample on, and not only once a sample
 * has shown the runtime. Returns whether it has one. See runtime_seek.
 */
bool pipeline_expect_runtime(struct pipeline *pipeline, const struct sample_task *task,
			     bool tries_program);
/* Takes a record as bpf/sample.h defines it. */
void pipeline_add_sample(struct pipeline *pipeline, const void *record, size_t size);
/* Says that all samples before the time have been added, and does the housekeeping. */
void pipeline_advance(struct pipeline *pipeline, uint64_t time_ns);
/* As jvms_keep_watch: returns how soon the next samples should be read. */
uint64_t pipeline_watch_runtimes(struct pipeline *pipeline, uint64_t period_ns);
/* Says that no sample will follow, and applies the rest of the side band. */
void pipeline_end_samples(struct pipeline *pipeline);
/* Brings the counts up to date, and with `all_names` also lines, inlined calls and JIT names. */
void pipeline_settle(struct pipeline *pipeline, bool all_names);

/* Each gives up more than the last. */
enum shrink_step {
	SHRINK_CACHES,
	SHRINK_INLINED_CALLS,
	SHRINK_DEEP_STACKS,
	SHRINK_ALL_STACKS,
};

/*
 * After settling all names, for when no block can be made of the profile. Returns false if there is
 * no such step. Forget the samples next.
 */
bool pipeline_shrink_for_block(struct pipeline *pipeline, enum shrink_step step);
/* After settling all names: empties the profile, and keeps within the ceiling on memory. */
void pipeline_forget_samples(struct pipeline *pipeline);
/* After settling the counts: gives all names their last form. No sample may follow. */
void pipeline_finish(struct pipeline *pipeline);

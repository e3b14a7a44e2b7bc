/*
 * The target processes and their mappings, as of a given time.
 *
 * Side-band records are applied only as the samples' time passes theirs. A process that was
 * there before, or whose records were lost, is read from /proc and checked against the records
 * that are still waiting. A full table forgets others, so a process stays in place only until the
 * next call.
 */
#pragma once

#include "base/hash_map.h"
#include "daemon/host/side_band_queue.h"
#include "daemon/host/target_access.h"
#include "daemon/pipeline/address_space.h"
#include "output/profile.h"

struct process {
	struct task_ref task; /* As last sampled. */
	struct address_space space;
	bool needs_reading;
	bool is_partial; /* It was gone when it had to be read, so only later mappings are known. */
	bool is_launcher; /* It is still cairn, on its way to running the command. */
	bool is_single_threaded; /* Known to be, because it was followed from its start. */
	bool may_have_exited; /* Its leader has, or records were lost. */
	uint64_t last_seen_ns;
	uint64_t read_ns;
	bool missed_dropped_mapping; /* A stack did, since it was read. The pipeline sets this. */
	bool is_slow_to_read; /* Its list of mappings is very long. */
	/* The pipeline's own, for the program that is running. */
	struct jit_process *jit;
	uint64_t announced_ns; /* When the capture was last told of its interpreter; or 0. */
	uint64_t forked_ns; /* When it was forked; or 0 if that is unknown, or after exec. */
	bool has_sought_jvm;
	int java_refusal; /* Why its JVM cannot be read, as -errno; or 0. */
	struct profile_task labels;
	size_t profile_rows; /* How many its samples have added since the profile was last empty. */
};

struct side_band_source {
	void (*drain)(void *context, struct side_band_queue *queue);
	enum membership (*membership)(void *context, uint32_t pid);
	void *context;
};

struct tracker_listener {
	/* The process has exited or called exec. */
	void (*program_ended)(void *context, struct process *process);
	void (*kernel_code_added)(void *context, const struct side_band_record *record);
	void *context;
};

struct tracker {
	struct side_band_source source;
	struct tracker_listener listener;
	const struct target_access *access;
	size_t max_mappings; /* Of all processes together; zero for no limit. */

	struct hash_map processes;
	struct side_band_queue queue;
	uint64_t drained_ns;
	uint64_t gap_end_ns; /* Of the last gap that has begun. */
	uint64_t sampled_ns; /* The time of the last sample. */
	uint64_t next_slow_read_ns;
	size_t added_mappings; /* Since they were last counted. */

	uint64_t gaps;
	uint64_t lost_records;
	uint64_t throttles;
	uint64_t dropped_mappings;
};

/* Set the first four fields and zero the rest to begin. Ends every process's program. */
void tracker_deinit(struct tracker *tracker);

/* Empties the kernel's rings into the queue. */
void tracker_refill(struct tracker *tracker);
/* Applies the records up to the time. Times should not go backwards by much. */
void tracker_advance(struct tracker *tracker, uint64_t time_ns);
/* Reads a process now, in case it is gone by its first sample. NULL if memory runs out. */
struct process *tracker_adopt(struct tracker *tracker, uint32_t pid);
/*
 * Returns the sampled process, with its mappings only if `needs_mappings`; or NULL. One that is
 * slow to read may have to wait for its turn, and then still `needs_reading`.
 */
struct process *tracker_sampled(struct tracker *tracker, const struct sample_task *task,
				uint64_t time_ns, bool needs_mappings);
/* Forgets processes that are gone and, if there are too many, idle ones. */
void tracker_sweep(struct tracker *tracker, uint64_t time_ns);

/*
 * The process that parses what comes from targets. It runs the pipeline in the sandbox, and every
 * few seconds hands the supervisor a block of the new samples.
 */
#pragma once

#include "daemon/pipeline/pipeline.h"
#include "daemon/run/heap/figures.h"
#include "daemon/run/target.h"
#include "daemon/sandbox/child.h"

enum {
	BLOCK_INTERVAL_MS = 4000,
	LIVE_BLOCK_INTERVAL_MS = 1000,
};

struct worker_plan {
	struct pipeline_options pipeline;
	const struct target *target;
	const struct user *downloader; /* NULL forbids downloads. */
	uint32_t launcher_pid; /* A target that is still cairn; or 0. */
	unsigned read_interval_ms;
	bool reads_source; /* The opener may hand it source files. */
	/* A user watches its blocks. They come more often, and have the waits that still go on. */
	bool is_live;

	/*
	 * If set, the worker keeps its whole profile, and its blocks serve only to restore that
	 * after a crash. Once finished, it answers each question by this call, which returns 0 or
	 * -errno.
	 */
	int (*answer)(void *context, struct pipeline *pipeline, unsigned question, FILE *stream);
	void *context;
};

static inline unsigned worker_block_interval_ms(const struct worker_plan *plan)
{
	return plan->is_live ? LIVE_BLOCK_INTERVAL_MS : BLOCK_INTERVAL_MS;
}

/* The counts as of a worker's last block. The next worker carries on from them. */
struct ledger {
	struct sample_counts counts;
	uint64_t lost_in_blocks;
};

/* Shared by the supervisor and the worker. */
struct worker_watch {
	/* The worker writes these. */
	volatile uint64_t samples;
	volatile uint64_t incomplete;
	volatile uint64_t lost;
	/* And the supervisor these. */
	volatile uint64_t start_ns; /* Of the first worker's sampling. */
	volatile uint64_t stop_ns; /* Zero while sampling goes on. */
	volatile bool hands_over; /* The timers go on after the stop, for the next worker. */
	volatile uint64_t throttled_ns; /* By a CPU quota. */
	volatile uint64_t lost_elsewhere; /* To be reported in a block. */
	volatile uint64_t exits_count_from_ns; /* As in pipeline_clock. */
	/* And the prober these. */
	volatile struct heap_figures heap;
};

enum worker_news {
	NEWS_SAMPLING,
	NEWS_BLOCK, /* It is in the descriptor. */
	NEWS_FINISHED, /* From now on it only answers questions. */
};

struct worker_message {
	enum worker_news news;
	uint64_t time_ns;
	struct ledger ledger;
};

struct worker_start {
	const struct worker_plan *plan;
	struct sampler *sampler;
	struct worker_watch *watch;
	struct ledger ledger;
	/* If not zero, sampling has gone on since the last worker stopped at this time. */
	uint64_t resumes_from_ns;
	struct child *opener;
	int earlier_blocks_fd; /* Of the workers before, to be restored; or -1. */
};

/* While it samples, any message on its channel is the order to stop. */
int worker_spawn(struct child *child, const struct worker_start *start, struct error *err);

#include "commands/record/heap_run.h"

#include <errno.h>

#include "base/log.h"
#include "commands/record/heap_summary.h"
#include "daemon/pipeline/heap/probe_plan.h"

/* The processes of a target that is told to end, or whose first has, exit within moments. */
#define LAST_EXITS_NS NS_PER_SECOND

int heap_run_start(struct child *prober, struct sampling *sampling, double max_slowdown,
		   struct error *err)
{
	struct worker_watch *watch = sampling->supervisor.watch;
	int rc = prober_start(prober,
			      &(struct prober_start){ sampling->supervisor.sampler,
						      &sampling->target, sampling->launch.pid,
						      max_slowdown, &watch->heap },
			      err);
	if (rc < 0)
		return rc;

	/* A user who waits for Ctrl-C should not learn only then that there was nothing to see. */
	uint32_t traits = watch->heap.traits;
	if (sampling->target_kind == TARGET_PIDS && !sampling->launch.pid &&
	    !(traits & HEAP_HAS_MALLOC) && !watch->heap.unprobed)
		return error_set(err, -ENOTSUP,
				 "the target has no allocator that cairn can probe: %s",
				 heap_advice_without_malloc(traits));
	watch->start_ns = clock_ns(CLOCK_MONOTONIC);
	return 0;
}

void heap_run_stop(struct child *prober, struct sampling *sampling)
{
	struct worker_watch *watch = sampling->supervisor.watch;
	bool is_gone = sampling->target_kind == TARGET_PIDS && sampling->target.watched.fd < 0;
	bool runs_command = sampling->options->command;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (!prober_stop(prober, sampling->supervisor.sampler))
		log_line("the process that holds the probes died or hung, which ended the run");

	/*
	 * An exit gives all memory back. So that a target which has ended does not show nothing,
	 * its processes then count as of their exits.
	 */
	if (runs_command && is_gone && !sampling->last_signal)
		watch->exits_count_from_ns = watch->start_ns;
	else if (is_gone || (runs_command && sampling->last_signal))
		watch->exits_count_from_ns = now_ns - LAST_EXITS_NS;
}

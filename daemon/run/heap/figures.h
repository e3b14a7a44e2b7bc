/* What the prober has found and caused so far, for the progress line and the summary. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct heap_figures {
	uint32_t traits; /* Of all the targets' files, as enum heap_trait. */
	uint32_t without_malloc; /* Processes in which none was found. */
	uint32_t unprobed; /* Processes that could not be probed, or were too many. */
	int32_t failure; /* Why the last of those was not, as an errno; see heap_summary.c. */
	/* Processes that ran for a moment, after a fork or an exec, before they were probed. */
	uint32_t late;
	uint64_t longest_delay_ns;
	uint64_t held_ns; /* For which new processes of a command were kept waiting. */

	uint64_t cpu_ns; /* That the targets have used. */
	uint64_t overhead_ns; /* The part of it that the probes took. */
	double recent_slowdown; /* 1 stands for twice the CPU time. */
	bool is_too_slow; /* So the probes have been removed. */
};

static inline double slowdown_of(uint64_t cpu_ns, uint64_t overhead_ns)
{
	/* The overhead is an estimate, so it can tell no more than this. */
	const double most = 50;
	double own_ns = (double)cpu_ns - (double)overhead_ns;

	if (!overhead_ns)
		return 0;
	return own_ns * most > (double)overhead_ns ? (double)overhead_ns / own_ns : most;
}

/*
 * The process that owns the probes on the targets' allocators. It follows their forks and programs,
 * and removes all probes if they cost too much. They also go when it dies, as it does with cairn.
 */
#pragma once

#include "daemon/run/heap/figures.h"
#include "daemon/run/target.h"
#include "daemon/sandbox/child.h"

struct prober_start {
	struct sampler *sampler;
	const struct target *target;
	uint32_t command_pid; /* Of a command that has yet to call exec; or 0. */
	double max_slowdown;
	volatile struct heap_figures *figures; /* In shared memory. */
};

/* Returns once the targets are probed. The child has news if it gives up by itself. */
int prober_start(struct child *prober, const struct prober_start *start, struct error *err);
/*
 * Ends the probing, and returns once the figures are final; or false if the prober has failed.
 * Removing the probes takes longer.
 */
bool prober_stop(struct child *prober, const struct sampler *sampler);
/* Waits until the probes are gone. */
void prober_release(struct child *prober);

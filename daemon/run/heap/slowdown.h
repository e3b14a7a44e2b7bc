/* Estimates how much the probes slow the targets, from the number of traps and the cost of each. */
#pragma once

#include "daemon/run/heap/probed_processes.h"

enum {
	SLOWDOWN_INTERVAL_MS = 250,
	SLOWDOWN_READINGS = 2000 / SLOWDOWN_INTERVAL_MS + 1, /* The limit is on two seconds. */
};

struct slowdown_meter {
	struct probed_processes *processes;
	double trap_ns[2]; /* By `is_stepped`. */
	struct heap_work own_work; /* From finding that out. */
	struct slowdown_reading {
		uint64_t time_ns;
		uint64_t cpu_ns;
		uint64_t overhead_ns;
	} readings[SLOWDOWN_READINGS];
	size_t count;
};

/* Times probes in this process, since their cost differs tenfold between hosts. 0 or -errno. */
int slowdown_meter_init(struct slowdown_meter *meter, struct probed_processes *processes);
/* Call it at each interval. It updates the figures, and returns whether the limit is passed. */
bool slowdown_meter_read(struct slowdown_meter *meter, double limit);

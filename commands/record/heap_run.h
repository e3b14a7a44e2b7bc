/* What `record --mode heap` does beyond other modes, as it starts and stops. */
#pragma once

#include "commands/shared/sampling.h"
#include "daemon/run/heap/prober.h"

/* Call it once sampling is on, and before a command runs. */
int heap_run_start(struct child *prober, struct sampling *sampling, double max_slowdown,
		   struct error *err);
/* Call it before the worker is stopped. */
void heap_run_stop(struct child *prober, struct sampling *sampling);

/* The perf event of one CPU: the timer that runs the BPF program, and the side band. */
#pragma once

#include "daemon/capture/event.h"
#include "daemon/capture/side_band_setup.h"

/* It is not yet enabled. Returns a descriptor or -errno; -ENODEV if the CPU is offline. */
int timer_open(const struct sampled_event *event, unsigned rate_hz,
	       struct side_band_setup side_band, int cpu, int program_fd);

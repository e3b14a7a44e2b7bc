/* The sampling behind top, whether it draws a screen or prints tables. */
#pragma once

#include "commands/shared/sampling.h"
#include "commands/top/viewer.h"

struct live {
	const struct top_options *options;
	struct sampling sampling;
	struct window window;
	struct viewer viewer;
	bool misses_kernel; /* As the sampler has it, which is gone by the last tables. */
	bool has_new_block; /* The caller clears it. */
	bool has_told_of_throttles;
	bool has_told_of_quota;
};

void live_init(struct live *live, const struct top_options *options);
void live_deinit(struct live *live);

/* Call it after sampling_prepare. */
int live_start(struct live *live, struct error *err);
/* As sampling_wait, and then takes in what the worker has sent. */
enum sampling_state live_wait(struct live *live, struct pollfd *waits, size_t count,
			      int timeout_ms);
/* Takes in the last samples, and releases the capture. Returns whether that worked. */
bool live_stop(struct live *live);

/*
 * Ends a command that the user has lost interest in, or else waits for it. Returns the status for
 * cairn to exit with. `output_fd` is as for sampling_wait_for_command.
 */
int live_end_command(struct live *live, bool is_unwanted, int output_fd);

/* Gets a window to the server: in parts that its limits allow, and as often as it takes. */
#pragma once

#include "commands/push/position.h"
#include "commands/push/server.h"

struct sender {
	const struct push_options *options;
	struct server server;
	int position_fd;
	struct position position;

	unsigned failures; /* In a row, of those that time may mend. */
	uint64_t flawed_segment; /* The last that was warned of. */
	uint64_t uploads;
	uint64_t sent_samples;
	uint64_t rejected_samples;
};

/* From now on SIGTERM and SIGINT act only in a pause, so no upload goes unrecorded. */
void sender_defer_signals(void);
/* Returns -EINTR if told to stop. */
int sender_pause(int64_t duration_ms);

/* Whether the server would no longer take a profile that begins then. */
bool sender_is_too_old(const struct sender *sender, int64_t start_ms);

/*
 * Sends the rows that the position has not passed, and saves it after each part. Returns 0 if all
 * were accepted or given up on, -ETIME if they grew too old, -EINTR, or a failure that `err` tells.
 */
int sender_send(struct sender *sender, struct profile *profile, struct error *err);

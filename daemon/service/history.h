/* The daemon's side of the store: writing that pauses and resumes, compaction, rollups, retention.
 */
#pragma once

#include "daemon/service/rollups.h"

struct history {
	struct store_writer writer;
	struct rollups rollups;
	int write_errno; /* Not zero while writing is paused. */
	int64_t stored_ms;
	bool has_crash_leftovers;
	bool needs_upkeep;
	int64_t boot_time_ms; /* By the wall clock, so it moves when that is stepped. */
	int64_t ages_unsure_until_ms; /* Since boot. */
};

/* Needs its deinit either way. */
int history_init(struct history *history, const char *path, struct error *err);
void history_deinit(struct history *history);

void history_set_retention(struct history *history, struct retention retention);
/* Serves as a block_handler. */
bool history_add_block(void *history, const uint8_t *block, size_t size);
/* Closes the segment, removes old ones and tends the rollups, as is due. It can take a second. */
void history_upkeep(struct history *history);
void history_close(struct history *history);

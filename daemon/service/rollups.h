/* Has the history's rollups made, one at a time, by a confined process that nothing waits for. */
#pragma once

#include "daemon/sandbox/child.h"
#include "output/history/rollup/keeper.h"

struct rollups {
	struct rollup_keeper keeper;
	struct child child;
	char job_name[SEGMENT_NAME_SIZE];
	/* When the last round began, and the segment that was open then. */
	int64_t round_ms;
	uint64_t round_segment;
	bool has_logged_too_large;
	bool has_logged_shortage[SHORTAGE_COUNT];
};

void rollups_init(struct rollups *rollups, struct store_writer *writer);
void rollups_deinit(struct rollups *rollups);

/* When it is readable, call rollups_tend. It is -1 while no job runs. */
int rollups_fd(const struct rollups *rollups);
/* Call it every few seconds. Returns whether the store has gained a file. */
bool rollups_tend(struct rollups *rollups);

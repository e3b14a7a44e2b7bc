/* Turns the record of a wait into a row for its time blocked, and one for its time in a queue. */
#pragma once

#include "daemon/pipeline/sample_rows.h"

struct ended_waits {
	struct sample_wait parts[WAIT_KIND_COUNT];
	int64_t end_ns; /* By the wall clock. */
	bool never_woke;
};

/* Takes the record's waits without their last `late_ns`. Returns whether anything is left. */
bool ended_waits_read(struct ended_waits *out, const struct sample_view *view, uint64_t late_ns);
/* The rows have their stack already. Returns false if there is no room. */
bool wait_rows_add(struct sample_rows *rows, const struct ended_waits *waits,
		   struct profile_key key, struct locations *locations);
/* A short wait that was sampled stands for several. */
struct profile_value value_of_wait(struct sample_wait wait);

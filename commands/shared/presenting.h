/* The last steps of the commands that have whole profiles at hand: narrow, compare, and write. */
#pragma once

#include "commands/shared/destination.h"
#include "commands/shared/options.h"
#include "daemon/host/target_access.h"

/* Zero it to begin. */
struct presenter {
	struct view_options options;
	struct user invoker;
	struct destinations destinations;
	const struct target_access *access; /* For source files; NULL opens them directly. */
	/* What is logged between `open` and `present` is the report's summary. */
	FILE *log_copy;
	char *summary;
	size_t summary_size;
};

void presenter_deinit(struct presenter *presenter);

/* Checks that all outputs can be written. With none given, a terminal gets the table. */
int presenter_open(struct presenter *presenter, struct error *err);
/* Returns the summary, which may be NULL, and adds no more to it. */
const char *presenter_end_summary(struct presenter *presenter);

struct presented {
	struct profile *profile;
	uint64_t period; /* As a view's weight_per_count; zero leaves that to the profile. */
	const char *name; /* Of one of several runs, for messages. */
};

/*
 * Shows the last of the profiles. Any before it are the runs of a baseline. Logs its failures, and
 * returns the exit status.
 */
int presenter_present(struct presenter *presenter, const char *title,
		      const struct presented *profiles, size_t count);

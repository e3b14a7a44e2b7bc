/* The last steps of the commands that have whole profiles at hand: narrow, compare, and write. */
#pragma once

#include "commands/shared/destination.h"
#include "commands/shared/options.h"

/* Zero it to begin. */
struct presenter {
	struct view_options options;
	struct user invoker;
	struct destinations destinations;
	/* What is logged between `open` and `present` is the report's summary. */
	FILE *log_copy;
	char *summary;
	size_t summary_size;
};

void presenter_deinit(struct presenter *presenter);

/* Checks that all outputs can be written. With none given, a terminal gets the table. */
int presenter_open(struct presenter *presenter, struct error *err);

/* The baseline may be NULL; the periods are those of a view. Logs its failures, and returns whether
 * there was none. */
bool presenter_present(struct presenter *presenter, const char *title,
		       struct profile *profiles[SIDE_COUNT], const uint64_t periods_ns[SIDE_COUNT]);

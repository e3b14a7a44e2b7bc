/* Which tasks of the history a query takes, and what it keeps of each. */
#pragma once

#include "daemon/cli/options.h"
#include "daemon/process/workload.h"

struct filter {
	struct target_options target;
	const char *process_name;
	const struct view *view;
	bool took_any;
	bool saw_container[CONTAINER_IS_NAMED_SO + 1]; /* By how it matched. */
	bool wants_whole_name; /* Of the container: the start of an ID will not do. */
	struct pod_choice pod;
	/* Names of the kind that was asked for, from tasks that were passed over. */
	struct intern_table others;
};

void filter_deinit(struct filter *filter);

/* Serves as the `choose` of a selection. */
bool filter_choose(void *filter, const struct profile *from, struct profile_task *task);
/*
 * Returns true if --container has taken one container by its name and others by the start of their
 * IDs. The reading must then be done again, and will take only the first.
 */
bool filter_needs_second_reading(struct filter *filter);
/* If samples were passed over and none was taken, says what there was. Returns whether it did. */
bool filter_log_mismatch(const struct filter *filter);

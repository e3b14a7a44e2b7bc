/* Which tasks of the history a query takes, and what it keeps of each. */
#pragma once

#include "commands/shared/options.h"
#include "daemon/host/workload.h"

/* In the order in which a task is checked. */
enum filter_check {
	FILTER_CHECK_CGROUP,
	FILTER_CHECK_POD,
	FILTER_CHECK_CONTAINER,
	FILTER_CHECK_UNIT,
	FILTER_CHECK_PROCESS,
	FILTER_CHECK_COUNT,
};

enum {
	MAX_LISTED_OTHERS = 12
};

/* Names are listed by PID, since the order in which tasks come depends on which files are read. */
struct other_name {
	uint32_t pid; /* The lowest that has it. */
	char text[GROUP_NAME_SIZE];
};

struct filter {
	struct target_options target;
	const char *process_name;
	const struct view *view;
	bool took_any;
	struct container_choice container;
	struct pod_choice pod;
	/*
	 * For the message when nothing matches: the check that stopped the tasks which got
	 * furthest, and their names of that kind.
	 */
	enum filter_check furthest_check;
	struct other_name others[MAX_LISTED_OTHERS + 1]; /* The first few, in order. */
	size_t other_count;
	struct other_name nearest; /* The one that is most like the name asked for; or "". */
	size_t nearest_edits;
};

void filter_deinit(struct filter *filter);

/* Serves as the `choose` of a selection. */
bool filter_choose(void *filter, const struct profile *from, struct profile_task *task);
/* After all reading: fails if --container or --pod took more than its text can have meant. */
int filter_check_choices(const struct filter *filter, struct error *err);
/* If samples were passed over and none was taken, says what there was. Returns whether it did. */
bool filter_log_mismatch(const struct filter *filter);

/* The choices of how a profile is shown, which all formats share. */
#pragma once

#include "output/profile.h"
#include "output/table/options.h"

enum grouping {
	GROUP_BY_NOTHING,
	GROUP_BY_PID,
	GROUP_BY_COMMAND,
	/* The rest are known from a task's cgroup. */
	GROUP_BY_UNIT,
	GROUP_BY_CONTAINER,
	GROUP_BY_POD,
	GROUP_BY_CGROUP,
};

static inline bool grouping_needs_cgroups(enum grouping grouping)
{
	return grouping >= GROUP_BY_UNIT;
}

struct view {
	enum grouping grouping;
	/* If set, counts come from the weights, so that samples taken at any rate add up. */
	uint64_t weight_per_count;
	bool threads;
	bool no_kernel;
	bool language_only; /* The profile has been through profile_keep_language. */
	bool lines;
	bool keeps_labels; /* A format or a filter needs those that are not shown. */
	struct table_options table;
};

/* Clears what the view does not show, so that tasks that look alike become one. */
void view_trim_task(const struct view *view, struct profile_task *task);

#define PID_GROUP_PREFIX "pid:"

enum {
	GROUP_NAME_SIZE = 512
};

/* Returns the name of the task's root frame, which may be in `buffer`; NULL for no grouping. */
const char *group_name(const struct profile *profile, const struct profile_task *task,
		       enum grouping grouping, char buffer[GROUP_NAME_SIZE]);

/* Amounts are added up first, and then turned into a count, so that each is rounded once. */
static inline uint64_t view_amount(const struct view *view, struct profile_value value)
{
	return view->weight_per_count ? value.of[COLUMN_WEIGHT] : value.of[COLUMN_COUNT];
}

static inline uint64_t view_count(const struct view *view, uint64_t amount)
{
	return view->weight_per_count ?
		       (amount + view->weight_per_count / 2) / view->weight_per_count :
		       amount;
}

#include "output/table/changes.h"

#include <errno.h>

#include "base/scoped.h"
#include "output/function_totals.h"

void change_list_release(struct change_list *list)
{
	vector_deinit(&list->rows);
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	if (change_is_noise(a) != change_is_noise(b))
		return change_is_noise(a) - change_is_noise(b);
	if (fabs(a->amount) != fabs(b->amount))
		return fabs(a->amount) < fabs(b->amount) ? 1 : -1;
	return strcmp(a->label, b->label);
}

static struct change change_of(const struct comparison *comparison, uint64_t before, uint64_t after,
			       double spread)
{
	return (struct change){ .time = TIME_TOTAL,
				.before = before,
				.after = after,
				.amount = comparison_change(comparison, before, after),
				.noise = comparison_noise(comparison, before, after, spread) };
}

int change_list_fill(struct change_list *list, const struct call_tree *tree,
		     const struct comparison *comparison, enum function_time time)
{
	SCOPED(heap)
	struct function_total *old = function_totals_for(tree, tree->baseline_self, time);
	SCOPED(heap) struct function_total *new = function_totals_for(tree, tree->self, time);

	if (!old || !new)
		return -ENOMEM;
	for (uint32_t id = 1; id <= tree->labels.count; id++) {
		const char *label = intern_string(&tree->labels, id);
		struct change change = change_of(comparison, function_time_of(&old[id], time),
						 function_time_of(&new[id], time),
						 comparison_spread(comparison, label, time));

		change.label = label;
		change.time = time;
		change.site = new[id].site;
		if ((change.before || change.after) && !vector_push(&list->rows, change))
			return -ENOMEM;
	}
	vector_sort(&list->rows, compare_changes);
	return 0;
}

struct change change_of_branch(const struct comparison *comparison, const char *label,
			       uint64_t before, uint64_t after)
{
	return change_of(comparison, before, after,
			 label ? comparison_spread(comparison, label, TIME_TOTAL) :
				 comparison->total_spread);
}

struct change change_of_total(const struct comparison *comparison)
{
	return change_of(comparison, comparison->totals[SIDE_BASELINE],
			 comparison->totals[SIDE_NEW], comparison->total_spread);
}

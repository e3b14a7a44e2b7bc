#include "output/table/tables.h"

#include <errno.h>

#include "base/array.h"
#include "base/scoped.h"
#include "output/function_totals.h"
#include "output/narrow.h"
#include "output/table/callers.h"

enum {
	MAX_CALLED_FUNCTIONS = 10
};

void tables_release(struct tables *tables)
{
	ranking_release(&tables->roots);
	ranking_release(&tables->frames);
	ranking_release(&tables->language);
	ranking_release(&tables->allocators);
	for (size_t i = 0; i < ARRAY_LEN(tables->waits); i++)
		wait_list_release(&tables->waits[i]);
	wait_list_release(&tables->wakers);
	for (size_t i = 0; i < ARRAY_LEN(tables->changes); i++)
		change_list_release(&tables->changes[i]);
	outline_release(&tables->calls);
	for (size_t i = 0; i < tables->callers.count; i++)
		outline_release(&tables->callers.items[i]);
	vector_deinit(&tables->callers);
	for (size_t i = 0; i < tables->sources.count; i++)
		line_shares_release(&tables->sources.items[i]);
	vector_deinit(&tables->sources);
	call_tree_release(&tables->functions);
	call_tree_release(&tables->other_subjects);
}

size_t tables_shown_rows(const struct tables *tables, size_t count, size_t usual)
{
	size_t limit = tables->report->view->table.limit ?: usual;

	return count < limit ? count : limit;
}

static bool lists_language(const struct view *view)
{
	return !view->language_only && view->table.by == BY_FUNCTION;
}

static int fill_allocators(struct tables *tables)
{
	const struct profile *profile = tables->report->profile;
	struct call_tree ranked = *tables->subjects;
	SCOPED(heap) uint64_t *allocated = calloc(ranked.nodes.count + 1, sizeof(*allocated));

	if (!allocated)
		return -ENOMEM;
	for (uint32_t id = 1; id <= profile->keys.count; id++)
		allocated[ranked.key_nodes[id]] +=
			profile->values.items[id - 1].of[COLUMN_ALLOCATED];
	ranked.self = allocated;
	tables->all_allocated = profile_total(profile).of[COLUMN_ALLOCATED];
	return ranking_of_frames(&tables->allocators, &ranked, tables->report->view->table.sort);
}

static int fill_overview(struct tables *tables)
{
	const struct report *report = tables->report;
	enum table_order order = report->view->table.sort;
	int rc = ranking_of_roots(&tables->roots, &tables->functions);

	if (rc == 0)
		rc = ranking_of_frames(&tables->frames, tables->subjects, order);
	if (rc == 0 && lists_language(report->view))
		rc = ranking_of_language(&tables->language, &tables->functions, order);
	if (rc == 0 && profile_is_heap(report->profile))
		rc = fill_allocators(tables);
	if (rc == 0 && profile_has_waits(report->profile))
		rc = wait_lists_fill(tables->waits, &tables->wakers, &tables->functions,
				     report->profile);
	return rc;
}

static int fill_changes(struct tables *tables)
{
	const struct report *report = tables->report;
	int rc = 0;

	for (enum function_time time = 0; rc == 0 && time < FUNCTION_TIME_COUNT; time++)
		if (time != TIME_LANGUAGE_SELF || lists_language(report->view))
			rc = change_list_fill(&tables->changes[time], tables->subjects,
					      report->comparison, time);
	return rc;
}

/* A name that was copied from a table has its suffix, and one that was typed seldom does. */
static int find_in_label(struct pattern *pattern, const char *label)
{
	char name[CALL_LABEL_SIZE];

	snprintf(name, sizeof(name), "%.*s", (int)label_length_without_suffix(label), label);
	return pattern_find(pattern, label, NULL) ?: function_name_matches(pattern, name, NULL);
}

static int fill_callers(struct tables *tables, struct outline_bounds bounds)
{
	const struct call_tree *tree = tables->subjects;
	SCOPED(heap) uint64_t *both_sides = calloc(tree->nodes.count + 1, sizeof(*both_sides));
	SCOPED(ranking) struct ranking functions = { 0 };
	struct call_tree ranked = *tree;

	if (!both_sides)
		return -ENOMEM;
	/* A function that only the baseline has must be found too. */
	for (uint32_t id = 1; id <= tree->nodes.count; id++)
		both_sides[id] = tree->self[id] + tree->baseline_self[id];
	ranked.self = both_sides;

	int rc = ranking_of_frames(&functions, &ranked, SORT_BY_TOTAL);
	for (size_t i = 0; rc >= 0 && i < functions.rows.count; i++) {
		const struct ranked_row *row = &functions.rows.items[i];

		rc = find_in_label(tables->report->view->table.callers, row->label);
		if (rc <= 0)
			continue;
		if (tables->callers.count == MAX_CALLED_FUNCTIONS)
			tables->unlisted_callers++;
		else if (!vector_push(&tables->callers, (struct outline){ 0 }))
			rc = -ENOMEM;
		else
			rc = callers_outline(&tables->callers.items[tables->callers.count - 1],
					     tree, row->site, bounds);
	}
	return rc < 0 ? rc : 0;
}

static int fill_sources(struct tables *tables, const struct source_listings *sources)
{
	SCOPED(call_tree) struct call_tree lines;
	int rc = call_tree_init(&lines, tables->report, CALLS_BY_LINE);
	SCOPED(heap)
	struct function_total *totals = rc < 0 ? NULL : function_totals(&lines, lines.self);

	if (!totals || (sources->list.count && !vector_zero(&tables->sources, sources->list.count)))
		return -ENOMEM;
	for (size_t i = 0; rc == 0 && i < sources->list.count; i++)
		rc = line_shares_fill(&tables->sources.items[i], tables->report,
				      &sources->list.items[i], &lines, totals);
	return rc;
}

int tables_init(struct tables *tables, const struct report *report)
{
	const struct table_options *options = &report->view->table;
	struct outline_bounds bounds = { options->limit,
					 report->comparison ? report->comparison->scale : 0 };

	*tables = (struct tables){ report,
				   .has_overview =
					   !options->tree && !options->callers && !report->sources,
				   .subjects = &tables->functions };
	int rc = call_tree_init(&tables->functions, report, CALLS_FOLDED);
	/* A comparison was made by the table's subject already. */
	if (rc == 0 && options->by != BY_FUNCTION && !report->comparison) {
		tables->subjects = &tables->other_subjects;
		rc = call_tree_init(&tables->other_subjects, report, call_detail_by(options->by));
	}
	for (uint32_t id = 1; rc == 0 && id <= tables->subjects->nodes.count; id++)
		tables->all += tables->subjects->self[id];

	if (rc == 0 && tables->has_overview)
		rc = report->comparison ? fill_changes(tables) : fill_overview(tables);
	if (rc == 0 && options->tree)
		rc = outline_of_calls(&tables->calls, tables->subjects, bounds);
	if (rc == 0 && options->callers)
		rc = fill_callers(tables, bounds);
	return rc == 0 && report->sources ? fill_sources(tables, report->sources) : rc;
}

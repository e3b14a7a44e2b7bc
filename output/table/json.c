/*
 * json_pack fails on a member that is NULL, and so does each function here. A list that ran out of
 * memory therefore fails the whole object, and is never written short.
 */
#include "output/table/json.h"

#include <errno.h>

#include "base/scoped.h"
#include "output/function_totals.h"
#include "output/table/gate.h"
#include "output/table/tables.h"

static const char *const kind_names[BOX_KIND_COUNT] = {
	[BOX_TASK] = "task",	 [BOX_USER] = "native",	   [BOX_INLINED] = "inlined",
	[BOX_KERNEL] = "kernel", [BOX_JIT] = "language",   [BOX_INCOMPLETE] = "mark",
	[BOX_BLOCKED] = "mark",	 [BOX_WAITING] = "mark",   [BOX_ESTIMATED] = "mark",
	[BOX_WAKER] = "mark",	 [BOX_ALLOCATED] = "mark",
};

/* These three take over their JSON arguments, and return the first or NULL. */
static json_t *append(json_t *array, json_t *item)
{
	if (json_array_append_new(array, item) == 0)
		return array;
	json_decref(array);
	return NULL;
}

static json_t *join(json_t *object, json_t *members)
{
	if (json_object_update_new(object, members) == 0)
		return object;
	json_decref(object);
	return NULL;
}

/* Adds one member. In a long list, json_pack and join would make and free an object for each. */
static json_t *with(json_t *object, const char *key, json_t *value)
{
	if (json_object_set_new_nocheck(object, key, value) == 0)
		return object;
	json_decref(object);
	return NULL;
}

static json_t *lines_json(const char *text)
{
	json_t *lines = json_array();

	for (size_t length; text && *text; text += length + (text[length] == '\n')) {
		length = strcspn(text, "\n");
		lines = append(lines, json_stringn(text, length));
	}
	return lines;
}

static json_t *site_json(const struct call_tree *tree, uint32_t id)
{
	const struct call_site *site = call_tree_site_at(tree, id);
	json_t *object =
		with(json_object(), "name", json_string(intern_string(&tree->labels, site->label)));

	object = with(object, "kind", json_string(kind_names[site->kind]));
	if (!site->line)
		return object;
	object = with(object, "file", json_string(intern_string(&tree->labels, site->file)));
	return with(object, "line", json_integer(site->line));
}

static json_t *with_counts(json_t *object, uint64_t self, uint64_t total)
{
	object = with(object, "self", json_integer((json_int_t)self));
	return with(object, "total", json_integer((json_int_t)total));
}

static json_t *roots_json(const struct tables *tables)
{
	json_t *list = json_array();

	for (size_t i = 0; i < tables_shown_rows(tables, tables->roots.rows.count, SIZE_MAX); i++) {
		const struct ranked_row *row = &tables->roots.rows.items[i];

		list = append(list, json_pack("{s:s, s:s*, s:I}", "name", row->label, "process",
					      row->process, "total", (json_int_t)row->total));
	}
	return list;
}

static json_t *ranking_json(const struct tables *tables, const struct ranking *ranking,
			    const struct call_tree *tree)
{
	json_t *list = json_array();

	for (size_t i = 0; i < tables_shown_rows(tables, ranking->rows.count, SIZE_MAX); i++) {
		const struct ranked_row *row = &ranking->rows.items[i];

		list = append(list, with_counts(site_json(tree, row->site), row->self, row->total));
	}
	return list;
}

/* A waker's stack ends before its mark. */
static json_t *with_wait(json_t *object, const struct call_tree *tree, const struct wait_row *row)
{
	const uint64_t *values = row->value.of;
	uint32_t end = call_tree_waker_mark(tree, row->node);
	json_t *stack = json_array();

	for (uint32_t node = row->node; node != end; node = call_tree_node(tree, node)->parent)
		stack = append(stack, json_string(call_tree_label(tree, node)));
	return join(object,
		    json_pack("{s:s?, s:I, s:I, s:I, s:o}", "function",
			      row->node == end ? NULL :
						 call_tree_label(tree, wait_owner(tree, row->node)),
			      "total_ns", (json_int_t)values[COLUMN_WEIGHT], "count",
			      (json_int_t)values[COLUMN_COUNT], "longest_ns",
			      (json_int_t)values[COLUMN_LONGEST_WAIT], "stack", stack));
}

static json_t *wakers_json(const struct tables *tables)
{
	const struct call_tree *tree = &tables->functions;
	json_t *list = json_array();
	char name[CALL_LABEL_SIZE];

	for (size_t i = 0; i < tables_shown_rows(tables, tables->wakers.rows.count, SIZE_MAX);
	     i++) {
		const struct wait_row *row = &tables->wakers.rows.items[i];

		waker_name(tree, call_tree_waker_mark(tree, row->node), name);
		list = append(list, with_wait(json_pack("{s:s}", "waker", name), tree, row));
	}
	return list;
}

static json_t *waits_json(const struct tables *tables)
{
	json_t *list = json_array();

	for (enum profile_state state = PROFILE_BLOCKED; state < PROFILE_STATE_COUNT; state++) {
		const struct wait_list *waits = &tables->waits[state];

		for (size_t i = 0; i < tables_shown_rows(tables, waits->rows.count, SIZE_MAX); i++)
			list = append(list, with_wait(json_pack("{s:s}", "state",
								profile_state_names[state]),
						      &tables->functions, &waits->rows.items[i]));
	}
	return list;
}

static json_t *change_json(const struct comparison *comparison, const struct change *change)
{
	return json_pack("{s:f, s:I, s:f, s:f, s:b}", "baseline",
			 comparison->scale * (double)change->before, "new",
			 (json_int_t)change->after, "change", change->amount, "noise",
			 change->noise, "within_noise", change_is_noise(change));
}

static json_t *changes_json(const struct tables *tables, enum function_time time)
{
	const struct change_list *changes = &tables->changes[time];
	json_t *list = json_array();

	for (size_t i = 0; i < tables_shown_rows(tables, changes->rows.count, SIZE_MAX); i++) {
		const struct change *change = &changes->rows.items[i];

		list = append(list, join(site_json(tables->subjects, change->site),
					 change_json(tables->report->comparison, change)));
	}
	return list;
}

/* It is a flat list, since many parsers refuse to nest as deep as a stack does. */
static json_t *outline_json(const struct tables *tables, const struct outline *outline)
{
	const struct comparison *comparison = tables->report->comparison;
	json_t *list = json_array();

	for (size_t i = 0; i < outline->rows.count; i++) {
		const struct outline_row *row = &outline->rows.items[i];
		const struct branch *branch = &row->branch;
		json_t *object = row->label ? site_json(tables->subjects, branch->site) :
					      json_pack("{s:I}", "hidden", (json_int_t)row->hidden);

		object = join(object, json_pack("{s:I}", "depth", (json_int_t)row->depth));
		if (comparison) {
			struct change change = change_of_branch(
				comparison, row->label, branch->baseline_total, branch->total);

			list = append(list, join(object, change_json(comparison, &change)));
		} else {
			list = append(list, with_counts(object, branch->self, branch->total));
		}
	}
	return list;
}

static json_t *callers_json(const struct tables *tables)
{
	json_t *list = json_array();

	for (size_t i = 0; i < tables->callers.count; i++)
		list = append(list, outline_json(tables, &tables->callers.items[i]));
	return json_pack("{s:o, s:I}", "callers", list, "unlisted_callers",
			 (json_int_t)tables->unlisted_callers);
}

static json_t *source_json(const struct profile *profile, const struct source_listing *listing,
			   const struct line_shares *shares)
{
	json_t *lines = json_array();

	for (size_t i = 0; i < shares->rows.count; i++) {
		const struct line_share *row = &shares->rows.items[i];
		json_t *text =
			row->text ? json_stringn(row->text, strcspn(row->text, "\n")) : json_null();

		lines = append(lines, with_counts(json_pack("{s:I, s:o}", "line",
							    (json_int_t)row->line, "text", text),
						  row->self, row->total));
	}
	return json_pack("{s:s, s:s, s:I, s:I, s:s?, s:o}", "name",
			 profile_string(profile, listing->function), "file",
			 profile_string(profile, listing->file), "self", (json_int_t)shares->self,
			 "total", (json_int_t)shares->total, "caveat", listing->caveat, "lines",
			 lines);
}

static json_t *sources_json(const struct tables *tables)
{
	const struct report *report = tables->report;
	json_t *list = json_array();

	for (size_t i = 0; i < tables_shown_rows(tables, tables->sources.count, SIZE_MAX); i++)
		list = append(list, source_json(report->profile, &report->sources->list.items[i],
						&tables->sources.items[i]));
	return list;
}

static json_t *profile_json(const struct tables *tables)
{
	const struct profile *profile = tables->report->profile;
	int64_t duration_ms = profile_duration_ms(profile);
	json_t *object = json_pack("{s:I, s:o}", "total", (json_int_t)tables->all, "duration_ms",
				   duration_ms ? json_integer(duration_ms) : json_null());

	if (!tables->has_overview)
		return object;
	object = join(object, json_pack("{s:o, s:o, s:o, s:o}", "roots", roots_json(tables), "rows",
					ranking_json(tables, &tables->frames, tables->subjects),
					"language_rows",
					ranking_json(tables, &tables->language, &tables->functions),
					"waits", waits_json(tables)));
	if (profile_is_heap(profile))
		return join(object,
			    json_pack("{s:I, s:o}", "allocated", (json_int_t)tables->all_allocated,
				      "allocated_rows",
				      ranking_json(tables, &tables->allocators, tables->subjects)));
	return tables->wakers.rows.count ? with(object, "wakers", wakers_json(tables)) : object;
}

static json_t *comparison_json(const struct tables *tables)
{
	const struct comparison *comparison = tables->report->comparison;
	struct change total = change_of_total(comparison);
	json_t *object =
		json_pack("{s:o, s:f, s:I, s:o}", "notes", lines_json(comparison->text), "scale",
			  comparison->scale, "baseline_runs", (json_int_t)comparison->baseline_runs,
			  "total", change_json(comparison, &total));

	if (!tables->has_overview)
		return object;
	return join(object,
		    json_pack("{s:o, s:o, s:o}", "self_changes", changes_json(tables, TIME_SELF),
			      "total_changes", changes_json(tables, TIME_TOTAL), "language_changes",
			      changes_json(tables, TIME_LANGUAGE_SELF)));
}

static json_t *gate_json(const struct gate *gate)
{
	json_t *list = json_array();

	for (size_t i = 0; i < gate->growths.rows.count; i++) {
		const struct change *growth = &gate->growths.rows.items[i];
		json_t *object = json_pack("{s:s?, s:f}", "name", growth->label, "share",
					   gate_share_of(gate, growth->amount));

		list = append(list, join(object, change_json(gate->comparison, growth)));
	}
	return json_pack("{s:f, s:b, s:o}", "threshold", gate->threshold, "passes", gate->passes,
			 "growths", list);
}

json_t *json_of_report(const char *kind, const struct report *report)
{
	return json_pack("{s:s, s:s, s:o}", "kind", kind, "title", report->title ?: "", "summary",
			 lines_json(report->summary));
}

/* Jansson writes a few bytes at a time, which fwrite is slow at. */
static int write_bytes(const char *bytes, size_t size, void *stream)
{
	for (size_t i = 0; i < size; i++)
		putc_unlocked(bytes[i], stream);
	return 0;
}

int json_write_object(const json_t *object, FILE *stream)
{
	/* Enough digits for any count that a profile can have. */
	int rc = json_dump_callback(object, write_bytes, stream,
				    JSON_INDENT(2) | JSON_REAL_PRECISION(16));

	fputc('\n', stream);
	return rc == 0 ? 0 : -ENOMEM;
}

int table_write_json(const struct report *report, FILE *stream)
{
	const struct table_options *options = &report->view->table;
	SCOPED(tables) struct tables tables;
	int rc = tables_init(&tables, report);
	if (rc < 0)
		return rc;

	json_auto_t *root = json_of_report(report->comparison ? "comparison" : "profile", report);
	root = join(root, json_pack("{s:s, s:s}", "unit", profile_count_unit(report->profile), "by",
				    table_subject_names[options->by]));
	root = join(root, report->comparison ? comparison_json(&tables) : profile_json(&tables));
	if (options->tree)
		root = join(root, json_pack("{s:o}", "tree", outline_json(&tables, &tables.calls)));
	if (options->callers)
		root = join(root, callers_json(&tables));
	if (report->sources)
		root = join(root, json_pack("{s:o}", "sources", sources_json(&tables)));
	if (report->gate)
		root = join(root, json_pack("{s:o}", "check", gate_json(report->gate)));
	return json_write_object(root, stream);
}

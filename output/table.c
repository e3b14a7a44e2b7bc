#include "output/table.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/scoped.h"
#include "output/change_table.h"
#include "output/function_totals.h"
#include "output/wait_table.h"

enum {
	MAX_ROOT_ROWS = 10,
	MAX_FUNCTION_ROWS = 30,
};

struct table {
	struct function_total *rows;
	size_t count;
	uint64_t all;
	char unit[sizeof((struct column_type){ 0 }.unit)];
	int unit_width;
	FILE *stream;
};

static int compare_roots(const void *left, const void *right)
{
	const struct function_total *a = left, *b = right;

	if (a->as_root != b->as_root)
		return compare_u64(b->as_root, a->as_root);
	return a->as_root ? strcmp(a->label, b->label) : 0;
}

static int compare_functions(const void *left, const void *right)
{
	const struct function_total *a = left, *b = right;

	if (a->self != b->self)
		return compare_u64(b->self, a->self);
	if (a->total != b->total)
		return compare_u64(b->total, a->total);
	return a->total ? strcmp(a->label, b->label) : 0;
}

static double percent(const struct table *table, uint64_t part)
{
	return 100.0 * (double)part / (double)table->all;
}

static void write_rest(const struct table *table, size_t count, size_t limit)
{
	if (count > limit)
		fprintf(table->stream, "(and %zu more)\n", count - limit);
}

static void write_roots(const struct table *table, const char *title)
{
	const struct function_total *rows = table->rows;
	size_t i;

	qsort(table->rows, table->count, sizeof(*rows), compare_roots);
	fprintf(table->stream, "%*s %7s  %s\n", table->unit_width, table->unit, "Share", title);
	for (i = 0; i < table->count && rows[i].as_root; i++)
		if (i < MAX_ROOT_ROWS)
			fprintf(table->stream, "%*" PRIu64 " %6.1f%%  %s\n", table->unit_width,
				rows[i].as_root, percent(table, rows[i].as_root), rows[i].label);
	write_rest(table, i, MAX_ROOT_ROWS);
}

static void write_functions(const struct table *table, const char *title)
{
	const struct function_total *rows = table->rows;
	size_t i;

	qsort(table->rows, table->count, sizeof(*rows), compare_functions);
	fprintf(table->stream, "\n%*s %7s %7s  %s\n", table->unit_width, table->unit, "Self",
		"Total", title);
	for (i = 0; i < table->count && rows[i].total; i++)
		if (i < MAX_FUNCTION_ROWS)
			fprintf(table->stream, "%*" PRIu64 " %6.1f%% %6.1f%%  %s\n",
				table->unit_width, rows[i].self, percent(table, rows[i].self),
				percent(table, rows[i].total), rows[i].label);
	write_rest(table, i, MAX_FUNCTION_ROWS);
}

/* Takes a copy of the table, to give it other rows. Writes nothing if there are none. */
static int write_language_functions(struct table table, const struct call_tree *tree)
{
	SCOPED(heap) struct function_total *rows = language_totals(tree, tree->self);
	bool has_any = false;

	if (!rows)
		return -ENOMEM;
	for (size_t i = 0; i < table.count; i++)
		has_any |= rows[i].total != 0;
	table.rows = rows;
	if (has_any)
		write_functions(&table, LANGUAGE_TABLE_TITLE);
	return 0;
}

static int write_tree(const struct call_tree *tree, const struct report *report, FILE *stream)
{
	static const char *const root_titles[] = {
		[GROUP_BY_NOTHING] = "Process",	    [GROUP_BY_PID] = "PID",
		[GROUP_BY_COMMAND] = "Command",	    [GROUP_BY_UNIT] = "Unit",
		[GROUP_BY_CONTAINER] = "Container", [GROUP_BY_POD] = "Pod",
		[GROUP_BY_CGROUP] = "Cgroup"
	};
	SCOPED(heap) struct function_total *rows = function_totals(tree, tree->self);
	struct table table = { rows, tree->labels.count + 1, .unit_width = 10, .stream = stream };

	if (!rows)
		return -ENOMEM;
	for (size_t i = 0; i < table.count; i++)
		table.all += rows[i].as_root;
	if (!table.all)
		return 0;

	snprintf(table.unit, sizeof(table.unit), "%s", profile_count_unit(report->profile));
	table.unit[0] = (char)toupper((unsigned char)table.unit[0]);
	if ((int)strlen(table.unit) > table.unit_width)
		table.unit_width = (int)strlen(table.unit);
	write_roots(&table,
		    call_tree_is_task(tree, 1) ? root_titles[report->view->grouping] : "Root");
	int rc = wait_table_write(tree, report, stream);
	write_functions(&table, "Function");
	return rc < 0 || report->view->language_only ? rc : write_language_functions(table, tree);
}

int table_write(const struct report *report, FILE *stream)
{
	SCOPED(call_tree) struct call_tree tree;

	if (call_tree_init(&tree, report, CALLS_FOLDED) < 0)
		return -ENOMEM;
	return report->comparison ? change_table_write(&tree, report->comparison, stream) :
				    write_tree(&tree, report, stream);
}

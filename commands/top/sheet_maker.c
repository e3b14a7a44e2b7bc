#include "commands/top/sheet_maker.h"

#include <errno.h>

#include "base/hash_map.h"
#include "base/scoped.h"
#include "base/text.h"
#include "commands/top/sheet.h"
#include "output/table/callers.h"
#include "output/table/tables.h"

struct maker {
	const struct tables *tables;
	const struct place *place;
	struct sheet_heading heading;
	VECTOR(struct sheet_row) rows;
};

static void maker_release(struct maker *maker)
{
	vector_deinit(&maker->rows);
}

static bool matches(const struct maker *maker, const char *text)
{
	return text && strcasestr(text, maker->place->search);
}

static bool add_row(struct maker *maker, struct sheet_row row, const char *text, size_t limit)
{
	if (maker->rows.count >= limit || maker->rows.count >= MAX_SHEET_ROWS) {
		maker->heading.unlisted_rows++;
		return true;
	}
	text_copy_inert(row.text, sizeof(row.text), text);
	return vector_push(&maker->rows, row);
}

static int add_ranking(struct maker *maker, const struct ranking *ranking,
		       const struct call_tree *tree)
{
	size_t limit =
		maker->rows.count + tables_shown_rows(maker->tables, SIZE_MAX, MAX_SHEET_ROWS);

	for (size_t i = 0; i < ranking->rows.count; i++) {
		const struct ranked_row *ranked = &ranking->rows.items[i];
		uint64_t subject = subject_of_label(ranked->label);
		struct sheet_row row = { subject, subject, ranked->self, ranked->total,
					 .kind = call_tree_site_at(tree, ranked->site)->kind };
		char text[CALL_LABEL_SIZE];

		snprintf(text, sizeof(text), "%s%s%s", ranked->label, ranked->process ? " " : "",
			 ranked->process ?: "");
		if (matches(maker, text) && !add_row(maker, row, text, limit))
			return -ENOMEM;
	}
	return 0;
}

static int add_processes(struct maker *maker)
{
	const struct tables *tables = maker->tables;
	struct sheet_row all = { .total = tables->all, .kind = BOX_TASK };

	if (tables->all && !maker->place->search[0] && !add_row(maker, all, "(all)", 1))
		return -ENOMEM;
	return add_ranking(maker, &tables->roots, &tables->functions);
}

/* What a row of an outline takes over from its parent, and whether the search keeps it. */
struct lineage {
	size_t parent; /* An index; that of the row itself if it has none. */
	uint64_t key;
	uint16_t indent;
	bool is_under_match;
	bool leads_to_match;
};

/* Only a row that has siblings is indented, or a deep stack would leave no room for names. */
static void trace_lineages(const struct maker *maker, const struct outline *outline,
			   struct lineage *lineages)
{
	const struct outline_row *rows = outline->rows.items;

	for (size_t i = 0; i < outline->rows.count; i++) {
		size_t parent = rows[i].depth ? i - 1 : i;

		while (parent != i && rows[parent].depth >= rows[i].depth)
			parent = lineages[parent].parent;

		struct lineage above = lineages[parent];
		lineages[i] = (struct lineage){
			.parent = parent,
			.key = hash_u64(above.key) ^ subject_of_label(rows[i].label ?: ""),
			.indent = above.indent + !(rows[i].is_first && rows[i].is_last),
			.is_under_match = above.is_under_match || matches(maker, rows[i].label),
		};
	}
	for (size_t i = outline->rows.count; i-- > 0;)
		lineages[lineages[i].parent].leads_to_match |=
			lineages[i].leads_to_match || lineages[i].is_under_match;
}

/* A search keeps the whole of each path that has a match. */
static int add_outline(struct maker *maker, const struct outline *outline)
{
	SCOPED(heap) struct lineage *lineages = calloc(outline->rows.count + 1, sizeof(*lineages));

	if (!lineages)
		return -ENOMEM;
	trace_lineages(maker, outline, lineages);
	for (size_t i = 0; i < outline->rows.count; i++) {
		const struct outline_row *from = &outline->rows.items[i];
		struct sheet_row row = { .key = lineages[i].key,
					 .self = from->branch.self,
					 .total = from->branch.total,
					 .indent = lineages[i].indent,
					 .begins_branch = !(from->is_first && from->is_last) };
		char rest[32];

		if (maker->place->search[0] && !lineages[i].is_under_match &&
		    !lineages[i].leads_to_match)
			continue;
		if (from->label)
			row.kind =
				call_tree_site_at(maker->tables->subjects, from->branch.site)->kind;
		if (row.kind != BOX_TASK)
			row.subject = subject_of_label(from->label);
		snprintf(rest, sizeof(rest), "(%u more)", from->hidden);
		if (!add_row(maker, row, from->label ?: rest, MAX_SHEET_ROWS))
			return -ENOMEM;
	}
	return 0;
}

static int add_callers(struct maker *maker)
{
	const struct tables *tables = maker->tables;
	struct outline_bounds bounds = { .limit = tables->report->view->table.limit };
	SCOPED(outline) struct outline outline = { 0 };

	if (!maker->place->function)
		return tables->callers.count ? add_outline(maker, &tables->callers.items[0]) : 0;
	for (size_t i = 0; i < tables->frames.rows.count; i++) {
		const struct ranked_row *row = &tables->frames.rows.items[i];

		if (subject_of_label(row->label) == maker->place->function)
			return callers_outline(&outline, tables->subjects, row->site, bounds) ?:
				       add_outline(maker, &outline);
	}
	return 0;
}

static int add_rows(struct maker *maker)
{
	switch (maker->place->level) {
	case LEVEL_PROCESSES:
		return add_processes(maker);
	case LEVEL_FUNCTIONS:
		return add_ranking(maker, &maker->tables->frames, maker->tables->subjects);
	case LEVEL_CALLERS:
		return add_callers(maker);
	default:
		return add_outline(maker, &maker->tables->calls);
	}
}

static void add_advice(struct sheet_heading *heading, const char *lines)
{
	for (size_t length; *lines && heading->advice_count < MAX_ADVICE_LINES;
	     lines += length + (lines[length] == '\n')) {
		length = strcspn(lines, "\n");
		snprintf(heading->advice[heading->advice_count++], ADVICE_LINE_SIZE, "%.*s",
			 (int)length, lines);
	}
}

int sheet_write(struct scene *scene, const struct place *place, FILE *stream)
{
	struct table_options *options = &scene->view.table;
	SCOPED(tables) struct tables tables;
	SCOPED(maker) struct maker maker = { .tables = &tables, .place = place };

	options->tree = place->level == LEVEL_TREE;
	if (place->level != LEVEL_CALLERS || place->function)
		options->callers = NULL;
	/* A search must find the light branches too. */
	if (place->search[0] && place->level >= LEVEL_CALLERS)
		options->limit = NO_ROW_LIMIT;

	int rc = tables_init(&tables, &scene->report);
	if (rc == 0)
		rc = add_rows(&maker);
	if (rc < 0)
		return rc;

	memcpy(maker.heading.title, scene->title, sizeof(scene->title));
	maker.heading.figures = scene->figures;
	maker.heading.all = tables.all;
	maker.heading.row_count = maker.rows.count;
	maker.heading.has_language = tables.language.rows.count > 0;
	add_advice(&maker.heading, scene->advice);
	fwrite(&maker.heading, sizeof(maker.heading), 1, stream);
	if (maker.rows.count)
		fwrite(maker.rows.items, sizeof(struct sheet_row), maker.rows.count, stream);
	return 0;
}

#include "output/table/line_shares.h"

#include <errno.h>

#include "base/array.h"

void line_shares_release(struct line_shares *shares)
{
	vector_deinit(&shares->rows);
}

static int compare_lines(const void *left, const void *right)
{
	return compare_u64(((const struct line_share *)left)->line,
			   ((const struct line_share *)right)->line);
}

/* A line has a row for its text and one for its samples, and another if some are estimates. */
static void join_rows(struct line_shares *shares)
{
	struct line_share *rows = shares->rows.items;
	size_t kept = 0;

	vector_sort(&shares->rows, compare_lines);
	for (size_t i = 0; i < shares->rows.count; i++) {
		shares->self += rows[i].self;
		if (!kept || rows[kept - 1].line != rows[i].line) {
			rows[kept++] = rows[i];
			continue;
		}
		rows[kept - 1].self += rows[i].self;
		rows[kept - 1].total += rows[i].total;
		rows[kept - 1].text = rows[kept - 1].text ?: rows[i].text;
	}
	shares->rows.count = kept;
}

int line_shares_fill(struct line_shares *shares, const struct report *report,
		     const struct source_listing *listing, const struct call_tree *lines,
		     const struct function_total *totals)
{
	const struct profile *profile = report->profile;
	uint32_t function = intern_find(&lines->labels, profile_string(profile, listing->function));
	uint32_t file = intern_find(&lines->labels, profile_string(profile, listing->file));
	uint32_t line = listing->first_line;

	for (uint32_t id = 1; id <= lines->sites.count; id++) {
		const struct call_site *site = call_tree_site_at(lines, id);
		struct line_share row = { site->line, .self = totals[site->label].self,
					  .total = totals[site->label].total };

		if (site->function == function && site->file == file && row.total &&
		    !vector_push(&shares->rows, row))
			return -ENOMEM;
	}
	for (const char *text = listing->text; text && *text; text = strchr(text, '\n') + 1)
		if (!vector_push(&shares->rows, (struct line_share){ line++, .text = text }))
			return -ENOMEM;
	join_rows(shares);
	shares->total = view_count(report->view, listing->amount);
	return 0;
}

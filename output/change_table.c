#include "output/change_table.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/scoped.h"
#include "output/function_totals.h"

enum {
	MAX_SELF_ROWS = 25,
	MAX_TOTAL_ROWS = 15,
};

struct change {
	uint64_t before;
	uint64_t after;
	double amount;
	bool is_noise;
	const char *label;
};

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	if (a->is_noise != b->is_noise)
		return a->is_noise - b->is_noise;
	if (fabs(a->amount) != fabs(b->amount))
		return fabs(a->amount) < fabs(b->amount) ? 1 : -1;
	return strcmp(a->label, b->label);
}

static void write_change(const struct comparison *comparison, const struct change *change,
			 FILE *stream)
{
	double before = comparison->scale * (double)change->before;
	char relative[32];

	if (change->before && change->after)
		snprintf(relative, sizeof(relative), "%+.1f%%", 100 * change->amount / before);
	else
		snprintf(relative, sizeof(relative), "%s", change->after ? "new" : "gone");
	fprintf(stream, "%10.0f %10" PRIu64 " %+10.0f %9s %c  %s\n", before, change->after,
		change->amount, relative, change->is_noise ? '~' : ' ', change->label);
}

struct section {
	const char *title;
	struct function_total *(*add_up)(const struct call_tree *tree, const uint64_t *self);
	bool with_callees;
	bool is_optional; /* It is left out if it has no rows. */
};

static int write_section(const struct call_tree *tree, const struct comparison *comparison,
			 const struct section *section, FILE *stream)
{
	SCOPED(heap) struct function_total *old = section->add_up(tree, tree->baseline_self);
	SCOPED(heap) struct function_total *new = section->add_up(tree, tree->self);
	SCOPED(heap) struct change *changes = calloc(tree->labels.count + 1, sizeof(*changes));
	size_t count = 0, limit = section->with_callees ? MAX_TOTAL_ROWS : MAX_SELF_ROWS;

	if (!old || !new || !changes)
		return -ENOMEM;
	for (uint32_t id = 1; id <= tree->labels.count; id++) {
		uint64_t before = section->with_callees ? old[id].total : old[id].self;
		uint64_t after = section->with_callees ? new[id].total : new[id].self;

		if (before || after)
			changes[count++] = (struct change){
				before, after, comparison_change(comparison, before, after),
				comparison_is_noise(comparison, before, after), new[id].label
			};
	}
	if (!count && section->is_optional)
		return 0;

	qsort(changes, count, sizeof(*changes), compare_changes);
	fprintf(stream, "\n%10s %10s %10s %9s    %s\n", "Baseline", "New", "Change", "",
		section->title);
	for (size_t i = 0; i < count && i < limit; i++)
		write_change(comparison, &changes[i], stream);
	if (count > limit)
		fprintf(stream, "(and %zu more)\n", count - limit);
	return 0;
}

int change_table_write(const struct call_tree *tree, const struct comparison *comparison,
		       FILE *stream)
{
	static const struct section own = { "Function itself", .add_up = function_totals };
	static const struct section whole = { "Function and its callees", function_totals,
					      .with_callees = true };
	static const struct section language = { LANGUAGE_TABLE_TITLE, language_totals,
						 .is_optional = true };

	fputs(comparison->text, stream);
	int rc = write_section(tree, comparison, &own, stream);
	if (rc == 0)
		rc = write_section(tree, comparison, &whole, stream);
	if (rc == 0 && !comparison->view.language_only)
		rc = write_section(tree, comparison, &language, stream);
	fputs("\n~ within sampling noise\n", stream);
	return rc;
}

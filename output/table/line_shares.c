#include "output/table/line_shares.h"

#include <errno.h>

#include "base/array.h"
#include "base/scoped.h"
#include "output/stack_walk.h"

/* The function's lines that a stack has passed so far, as a list that ends in the outermost. */
struct visit {
	uint32_t outer; /* Numbers count from 1. */
	uint32_t line;
	bool is_innermost_frame; /* No other frame has come since, but for marks. */
};

struct counter {
	const struct profile *profile;
	const struct source_listing *listing;
	VECTOR(struct visit) visits;
	struct intern_table lines; /* Numbers the rows. */
	VECTOR(uint32_t) counted_keys; /* For each row, the last key that its total took. */
	bool failed;
};

static void counter_release(struct counter *counter)
{
	vector_deinit(&counter->visits);
	intern_deinit(&counter->lines);
	vector_deinit(&counter->counted_keys);
}

void line_shares_release(struct line_shares *shares)
{
	vector_deinit(&shares->rows);
}

static uint32_t visit_frame(void *context, uint32_t last, const struct profile_stack *stack,
			    uint32_t id)
{
	struct counter *counter = context;
	const struct profile_frame *frame = profile_frame(counter->profile, id);
	struct visit visit = { last, frame->line, true };

	(void)stack;
	if (frame->name != counter->listing->function || frame->file != counter->listing->file) {
		if (!last || frame->kind == FRAME_MARK ||
		    !counter->visits.items[last - 1].is_innermost_frame)
			return last;
		visit = counter->visits.items[last - 1];
		visit.is_innermost_frame = false;
	}
	counter->failed |= !vector_push(&counter->visits, visit);
	return counter->visits.count;
}

/* Returns NULL when memory runs out. */
static struct line_share *row_of(struct counter *counter, struct line_shares *shares, uint32_t line)
{
	uint32_t id = intern_add(&counter->lines, &line);

	if (id > shares->rows.count &&
	    (!vector_push(&counter->counted_keys, 0) ||
	     !vector_push(&shares->rows, (struct line_share){ .line = line })))
		id = 0;
	counter->failed |= !id;
	return id ? &shares->rows.items[id - 1] : NULL;
}

static void count_key(struct counter *counter, struct line_shares *shares, uint32_t key,
		      uint32_t last, uint64_t amount)
{
	for (uint32_t at = last; at; at = counter->visits.items[at - 1].outer) {
		const struct visit *visit = &counter->visits.items[at - 1];
		struct line_share *row = row_of(counter, shares, visit->line);

		if (!row)
			return;
		if (at == last && visit->is_innermost_frame) {
			row->self += amount;
			shares->self += amount;
		}

		/* A recursion passes one line many times, and counts once. */
		uint32_t *counted = &counter->counted_keys.items[row - shares->rows.items];
		row->total += *counted == key ? 0 : amount;
		*counted = key;
	}
	shares->total += last ? amount : 0;
}

static int compare_lines(const void *left, const void *right)
{
	return compare_u64(((const struct line_share *)left)->line,
			   ((const struct line_share *)right)->line);
}

int line_shares_fill(struct line_shares *shares, const struct report *report,
		     const struct source_listing *listing)
{
	const struct profile *profile = report->profile;
	const struct view *view = report->view;
	SCOPED(counter)
	struct counter counter = { profile, listing, .lines.key_size = sizeof(uint32_t) };
	SCOPED(stack_walk)
	struct stack_walk walk = { profile, view->no_kernel, visit_frame, .context = &counter };
	uint32_t line = listing->first_line;

	for (uint32_t id = 1; id <= profile->keys.count && !counter.failed; id++)
		count_key(&counter, shares, id,
			  stack_walk(&walk, 0, profile_key(profile, id)->stack),
			  view_amount(view, profile->values.items[id - 1]));
	for (const char *text = listing->text; text && *text; text = strchr(text, '\n') + 1) {
		struct line_share *row = row_of(&counter, shares, line++);

		if (row)
			row->text = text;
	}
	for (size_t i = 0; i < shares->rows.count; i++) {
		shares->rows.items[i].self = view_count(view, shares->rows.items[i].self);
		shares->rows.items[i].total = view_count(view, shares->rows.items[i].total);
	}
	shares->self = view_count(view, shares->self);
	shares->total = view_count(view, shares->total);
	vector_sort(&shares->rows, compare_lines);
	return counter.failed || walk.failed ? -ENOMEM : 0;
}

#include "output/table/wait_text.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/clock.h"
#include "output/function_totals.h"

enum {
	USUAL_BLOCKED_ROWS = 20,
	USUAL_OTHER_ROWS = 10,
	MAX_SHOWN_CALLS = 8,
	/* Of a library's calls, the innermost few are shown, and the one that the user's code made.
	 */
	MAX_INNER_LIBRARY_CALLS = 3,
};

static void write_tasks(const struct call_tree *tree, uint32_t node, FILE *stream)
{
	uint32_t parent = call_tree_node(tree, node)->parent;

	if (parent) {
		write_tasks(tree, parent, stream);
		fputc('/', stream);
	}
	fputs(call_tree_label(tree, node), stream);
}

static void write_waker_name(const struct call_tree *tree, uint32_t mark, FILE *stream)
{
	char name[CALL_LABEL_SIZE];

	fputs(waker_name(tree, mark, name), stream);
}

/* Returns the next frame outwards that is shown, a task, or 0. */
static uint32_t shown_caller(const struct call_tree *tree, uint32_t node)
{
	do
		node = call_tree_node(tree, node)->parent;
	while (node && !wait_shows_frame(tree, node));
	return node;
}

static void write_stack(const struct call_tree *tree, uint32_t innermost, FILE *stream)
{
	uint32_t task = innermost, owner = wait_owner(tree, innermost);
	uint32_t waker_mark = call_tree_waker_mark(tree, innermost);
	unsigned shown = 0;
	bool is_in_gap = false;

	while (task && !call_tree_is_task(tree, task) && task != waker_mark)
		task = call_tree_node(tree, task)->parent;
	if (waker_mark)
		write_waker_name(tree, waker_mark, stream);
	else if (task)
		write_tasks(tree, task, stream);
	for (uint32_t node = innermost; node != task; node = shown_caller(tree, node)) {
		/* A caller's number is below its callee's. */
		bool is_deep_in_library =
			shown >= MAX_INNER_LIBRARY_CALLS && shown_caller(tree, node) > owner;
		bool is_left_out = (is_deep_in_library || shown >= MAX_SHOWN_CALLS) &&
				   call_tree_site(tree, node)->kind != BOX_INCOMPLETE;

		if (!is_left_out)
			fprintf(stream, "%s%s", shown++ ? " < " : ": ",
				call_tree_label(tree, node));
		else if (!is_in_gap)
			fputs(" < ...", stream);
		is_in_gap = is_left_out;
	}
	fputc('\n', stream);
}

static double milliseconds(uint64_t time_ns)
{
	return (double)time_ns / NS_PER_MS;
}

static void write_main_waker(const struct call_tree *tree, const struct wait_row *row, FILE *stream)
{
	uint32_t mark = call_tree_waker_mark(tree, row->main_waker);
	uint32_t owner = wait_owner(tree, row->main_waker);

	fprintf(stream, "%38.0f%% woken by ",
		100.0 * (double)row->main_waker_weight / (double)row->value.of[COLUMN_WEIGHT]);
	write_waker_name(tree, mark, stream);
	if (call_tree_origin(tree, owner) < ORIGIN_KERNEL)
		fprintf(stream, " in %s", call_tree_label(tree, owner));
	fputc('\n', stream);
}

void wait_text_write(const struct tables *tables, FILE *stream)
{
	const struct {
		const struct wait_list *list;
		const char *counted;
		const char *title;
		size_t usual_rows;
	} lists[] = {
		{ &tables->waits[PROFILE_BLOCKED], "Waits", "Blocked", USUAL_BLOCKED_ROWS },
		{ &tables->wakers, "Waits", "Woken by", USUAL_BLOCKED_ROWS },
		{ &tables->waits[PROFILE_QUEUED], "Waits", "Waiting for a CPU", USUAL_OTHER_ROWS },
		{ &tables->waits[PROFILE_PARKED], "Threads", "Never woke", USUAL_OTHER_ROWS },
	};

	for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
		const struct wait_list *list = lists[i].list;
		size_t shown = tables_shown_rows(tables, list->rows.count, lists[i].usual_rows);

		if (shown)
			fprintf(stream, "\n%10s %8s %11s  %s\n", "Total ms", lists[i].counted,
				"Longest ms", lists[i].title);
		for (size_t place = 0; place < shown; place++) {
			const struct wait_row *row = &list->rows.items[place];

			fprintf(stream, "%10.1f %8" PRIu64 " %11.3f  ",
				milliseconds(row->value.of[COLUMN_WEIGHT]),
				row->value.of[COLUMN_COUNT],
				milliseconds(row->value.of[COLUMN_LONGEST_WAIT]));
			write_stack(&tables->functions, row->node, stream);
			if (row->main_waker)
				write_main_waker(&tables->functions, row, stream);
		}
		if (list->rows.count > shown)
			fprintf(stream, "(and %zu more)\n", list->rows.count - shown);
	}
}

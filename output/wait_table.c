#include "output/wait_table.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/scoped.h"

enum {
	MAX_WAIT_ROWS = 20,
	MAX_PARKED_ROWS = 10,
	MAX_SHOWN_CALLS = 8,
};

struct row {
	struct profile_value value;
	uint32_t node;
};

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	if (a->value.of[COLUMN_WEIGHT] != b->value.of[COLUMN_WEIGHT])
		return compare_u64(b->value.of[COLUMN_WEIGHT], a->value.of[COLUMN_WEIGHT]);
	return compare_u64(a->node, b->node);
}

/* The kernel's way to the scheduler says little, so stacks that differ only there share a row. */
static uint32_t skip_kernel(const struct call_tree *tree, uint32_t leaf)
{
	uint32_t first = call_tree_node(tree, leaf)->parent, node = first;

	while (node && call_tree_site(tree, node)->kind == BOX_KERNEL)
		node = call_tree_node(tree, node)->parent;
	return node && !call_tree_is_task(tree, node) ? node : first;
}

static void write_tasks(const struct call_tree *tree, uint32_t node, FILE *stream)
{
	uint32_t parent = call_tree_node(tree, node)->parent;

	if (parent) {
		write_tasks(tree, parent, stream);
		fputc('/', stream);
	}
	fputs(call_tree_label(tree, node), stream);
}

static void write_stack(const struct call_tree *tree, uint32_t innermost, FILE *stream)
{
	uint32_t task = innermost;
	unsigned shown = 0;

	while (task && !call_tree_is_task(tree, task))
		task = call_tree_node(tree, task)->parent;
	if (task)
		write_tasks(tree, task, stream);
	for (uint32_t node = innermost; node != task; node = call_tree_node(tree, node)->parent) {
		const char *label = call_tree_label(tree, node);

		if (call_tree_site(tree, node)->kind == BOX_INLINED && !shown)
			continue;
		if (shown < MAX_SHOWN_CALLS ||
		    strncmp(label, INCOMPLETE_PREFIX, strlen(INCOMPLETE_PREFIX)) == 0)
			fprintf(stream, "%s%s", shown ? " < " : ": ", label);
		else if (shown == MAX_SHOWN_CALLS)
			fputs(" < ...", stream);
		shown++;
	}
	fputc('\n', stream);
}

static size_t gather(const struct call_tree *tree, const struct profile *profile,
		     enum profile_state state, struct row *rows)
{
	size_t count = 0;

	memset(rows, 0, (tree->nodes.count + 1) * sizeof(*rows));
	for (uint32_t id = 1; id <= profile->keys.count; id++)
		if (profile_key(profile, id)->state == state)
			profile_value_add(&rows[skip_kernel(tree, tree->key_nodes[id])].value,
					  profile->values.items[id - 1]);
	for (uint32_t node = 1; node <= tree->nodes.count; node++)
		if (rows[node].value.of[COLUMN_COUNT])
			rows[count++] = (struct row){ rows[node].value, node };
	qsort(rows, count, sizeof(*rows), compare_rows);
	return count;
}

static double milliseconds(uint64_t time_ns)
{
	return (double)time_ns / NS_PER_MS;
}

int wait_table_write(const struct call_tree *tree, const struct report *report, FILE *stream)
{
	static const struct {
		enum profile_state state;
		const char *counted;
		const char *title;
		size_t limit;
	} sections[] = {
		{ PROFILE_BLOCKED, "Waits", "Blocked", MAX_WAIT_ROWS },
		{ PROFILE_QUEUED, "Waits", "Waiting for a CPU", MAX_PARKED_ROWS },
		{ PROFILE_PARKED, "Threads", "Never woke", MAX_PARKED_ROWS },
	};
	SCOPED(heap) struct row *rows = malloc((tree->nodes.count + 1) * sizeof(*rows));

	if (!rows)
		return -ENOMEM;
	for (size_t s = 0; s < ARRAY_LEN(sections); s++) {
		size_t count = gather(tree, report->profile, sections[s].state, rows);

		if (count)
			fprintf(stream, "\n%10s %8s %11s  %s\n", "Total ms", sections[s].counted,
				"Longest ms", sections[s].title);
		for (size_t i = 0; i < count && i < sections[s].limit; i++) {
			fprintf(stream, "%10.1f %8" PRIu64 " %11.3f  ",
				milliseconds(rows[i].value.of[COLUMN_WEIGHT]),
				rows[i].value.of[COLUMN_COUNT],
				milliseconds(rows[i].value.of[COLUMN_LONGEST_WAIT]));
			write_stack(tree, rows[i].node, stream);
		}
		if (count > sections[s].limit)
			fprintf(stream, "(and %zu more)\n", count - sections[s].limit);
	}
	return 0;
}

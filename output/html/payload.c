#include "output/html/payload.h"

#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/scoped.h"
#include "base/sort.h"
#include "base/tree_order.h"
#include "output/call_tree.h"

enum {
	SITE_COLUMNS = 7,
	SITE_STRING_COLUMNS = 3, /* They come first. */
	SAMPLE_COLUMNS = 4,
	KEYS_AHEAD = 16,
};

/* What the page shows of a task. The names are the profile's strings. */
struct shown_task {
	uint32_t pid;
	uint32_t process;
	uint32_t thread;
};

struct shown_sample {
	uint32_t position; /* Of its node. */
	uint32_t task;
	uint32_t tick;
	uint64_t amount;
};

static void put_text(struct byte_buffer *out, const char *text)
{
	put_varint(out, strlen(text));
	put_bytes(out, text, strlen(text));
}

static void put_real(struct byte_buffer *out, double real)
{
	char text[32];

	snprintf(text, sizeof(text), "%.17g", real);
	put_text(out, text);
}

/* Zero if the samples do not stand for time. */
static double nanoseconds_per_amount(const struct report *report)
{
	const struct profile *profile = report->profile;
	double weight_ns = 0, amount = 0;

	if (!profile_weighs_time(profile))
		return 0;
	for (size_t i = 0; i < profile->values.count; i++) {
		weight_ns += (double)profile->values.items[i].of[COLUMN_WEIGHT];
		amount += (double)view_amount(report->view, profile->values.items[i]);
	}
	return amount > 0 ? weight_ns / amount : 0;
}

/* What the page calls the tree's roots; "" if the samples are not grouped. */
static const char *groups_title(enum grouping grouping)
{
	static const char *const titles[] = {
		[GROUP_BY_NOTHING] = "",
		[GROUP_BY_PID] = "PIDs",
		[GROUP_BY_COMMAND] = "Commands",
		[GROUP_BY_UNIT] = "Units",
		[GROUP_BY_CONTAINER] = "Containers",
		[GROUP_BY_POD] = "Pods",
		[GROUP_BY_CGROUP] = "Cgroups",
	};

	return titles[grouping];
}

static void put_description(struct byte_buffer *out, const struct report *report)
{
	const struct comparison *comparison = report->comparison;

	put_text(out, report->title ? report->title : "");
	put_text(out, report->summary ? report->summary : "");
	put_text(out, profile_count_unit(report->profile));
	put_varint(out, report->view->weight_per_count ? report->view->weight_per_count : 1);
	put_real(out, nanoseconds_per_amount(report));
	put_varint(out, report->view->lines);
	put_text(out, groups_title(report->view->grouping));
	put_varint(out, comparison != NULL);
	if (!comparison)
		return;
	put_text(out, comparison->text);
	put_real(out, comparison->scale);
	put_real(out, comparison->counts_per_sample[SIDE_BASELINE]);
	put_real(out, comparison->counts_per_sample[SIDE_NEW]);
	put_varint(out, NOISE_DEVIATIONS);
	put_real(out, comparison->total_spread);
}

static void put_times(struct byte_buffer *out, const struct profile *profile)
{
	put_varint(out, profile->tick_ms);
	put_real(out, (double)profile->origin_ms);
	put_varint(out, profile->spans.count);
	for (size_t i = 0; i < profile->spans.count; i++) {
		put_real(out, (double)profile->spans.items[i].start_ms);
		put_real(out, (double)profile->spans.items[i].end_ms);
		put_varint(out, profile->spans.items[i].lost);
	}
}

static void put_sources(struct byte_buffer *out, const struct report *report)
{
	/* A comparison's frames have no lines to lay beside the text. */
	size_t count = report->sources && !report->comparison ? report->sources->list.count : 0;

	put_varint(out, count);
	for (size_t i = 0; i < count; i++) {
		const struct source_listing *listing = &report->sources->list.items[i];

		put_text(out, profile_string(report->profile, listing->function));
		put_text(out, profile_string(report->profile, listing->file));
		put_text(out, listing->text ? listing->text : "");
		put_text(out, listing->caveat ? listing->caveat : "");
		put_varint(out, listing->first_line);
	}
}

/*
 * The page numbers a table's rows as they are first referred to. That reference is written as 0,
 * which costs next to nothing, and the table follows in that order. `listed` holds the rows so far.
 */
static void put_reference(struct byte_buffer *out, struct intern_table *listed, uint32_t row)
{
	uint32_t known = listed->count, number = intern_or_fail(listed, &row, &out->failed);

	put_varint(out, number > known ? 0 : number);
}

static uint32_t listed_row(const struct intern_table *listed, uint32_t number)
{
	return *(const uint32_t *)intern_key(listed, number);
}

/*
 * A site calls few others. So a node's site is given as its rank among those seen so far under the
 * parent's site, which takes a few bits; or as 0 the first time, and then in full in a last column.
 */
static void put_node_sites(struct byte_buffer *out, const struct call_tree *tree,
			   const uint32_t *order, struct intern_table *sites)
{
	struct call {
		uint32_t caller;
		uint32_t callee;
	};
	SCOPED(intern) struct intern_table calls = { .key_size = sizeof(struct call) };
	SCOPED(heap) uint32_t *ranks = calloc(tree->nodes.count + 1, sizeof(*ranks));
	SCOPED(heap) uint32_t *callees = calloc(tree->sites.count + 1, sizeof(*callees));

	out->failed |= !ranks || !callees;
	for (uint32_t position = 1; position <= tree->nodes.count && !out->failed;) {
		struct call batch[INTERN_BATCH];
		size_t count = 0;

		while (count < INTERN_BATCH && position <= tree->nodes.count) {
			const struct call_node *node = call_tree_node(tree, order[position++]);

			batch[count++] = (struct call){
				node->parent ? call_tree_node(tree, node->parent)->site : 0,
				node->site
			};
		}
		intern_prefetch(&calls, batch, count);
		for (size_t i = 0; i < count; i++) {
			uint32_t id = intern_or_fail(&calls, &batch[i], &out->failed);

			put_varint(out, ranks[id]);
			if (!ranks[id])
				ranks[id] = ++callees[batch[i].caller];
		}
	}
	for (uint32_t id = 1; id <= calls.count; id++)
		put_reference(out, sites, ((const struct call *)intern_key(&calls, id))->callee);
}

/* The keys that have samples, and what the page shows of them. */
struct sample_list {
	const struct report *report;
	struct ranked_id *keys;
	size_t count;
	uint32_t *shown_tasks; /* By task. */
	struct byte_buffer columns[SAMPLE_COLUMNS];
};

static void sample_list_release(struct sample_list *list)
{
	free(list->keys);
	free(list->shown_tasks);
	for (size_t i = 0; i < SAMPLE_COLUMNS; i++)
		byte_buffer_release(&list->columns[i]);
}

/* The page reads a comparison as two ticks, the baseline first. */
static uint32_t shown_tick(const struct report *report, const struct profile_key *key)
{
	return report->comparison ? !key->is_baseline : key->tick;
}

static struct shown_task shown_task_of(const struct profile *profile, const struct profile_key *key)
{
	const struct profile_task *task = profile_task(profile, key->task);

	return (struct shown_task){ task->pid, task->labels[LABEL_PROCESS],
				    task->labels[LABEL_THREAD] };
}

/* Sorts by position, task and tick, and leaves each key's position as its rank. */
static bool list_samples(struct sample_list *list, const uint32_t *positions,
			 struct intern_table *tasks)
{
	const struct profile *profile = list->report->profile;
	struct ranked_id *keys = list->keys = calloc(profile->keys.count + 1, sizeof(*keys));
	bool failed = false;

	list->shown_tasks = calloc(profile->tasks.count + 1, sizeof(*list->shown_tasks));
	if (!keys || !list->shown_tasks)
		return false;
	for (uint32_t id = 1; id <= profile->keys.count; id++) {
		const struct profile_key *key = profile_key(profile, id);
		struct shown_task shown = shown_task_of(profile, key);

		if (!positions[id])
			continue;
		if (!list->shown_tasks[key->task])
			list->shown_tasks[key->task] = intern_or_fail(tasks, &shown, &failed);
		keys[list->count++] = (struct ranked_id){ id, shown_tick(list->report, key) };
	}
	failed |= !sort_by_rank(keys, list->count);
	for (size_t i = 0; i < list->count; i++)
		keys[i].rank = list->shown_tasks[profile_key(profile, keys[i].id)->task];
	failed |= !sort_by_rank(keys, list->count);
	for (size_t i = 0; i < list->count; i++)
		keys[i].rank = positions[keys[i].id];
	return !failed && sort_by_rank(keys, list->count);
}

static struct shown_sample sample_at(const struct sample_list *list, size_t index)
{
	const struct profile *profile = list->report->profile;
	uint32_t id = list->keys[index].id;
	const struct profile_key *key = profile_key(profile, id);

	if (index + KEYS_AHEAD < list->count) {
		uint32_t later = list->keys[index + KEYS_AHEAD].id;

		__builtin_prefetch(profile_key(profile, later));
		__builtin_prefetch(&profile->values.items[later - 1]);
	}
	return (struct shown_sample){
		list->keys[index].rank, list->shown_tasks[key->task], shown_tick(list->report, key),
		view_amount(list->report->view, profile->values.items[id - 1])
	};
}

/* Samples that differ only in what the page does not show become one. Returns how many remain. */
static size_t fill_sample_columns(struct sample_list *list)
{
	struct shown_sample last = { 0 };
	size_t rows = 0;

	for (size_t i = 0; i < list->count; i++) {
		struct shown_sample sample = sample_at(list, i);
		bool continues = sample.position == last.position && sample.task == last.task;

		if (continues && sample.tick == last.tick) {
			last.amount += sample.amount;
			continue;
		}
		if (rows++)
			put_varint(&list->columns[3], last.amount);
		put_varint(&list->columns[0], sample.position - last.position);
		put_varint(&list->columns[1], sample.task);
		put_varint(&list->columns[2], sample.tick - (continues ? last.tick : 0));
		last = sample;
	}
	if (rows)
		put_varint(&list->columns[3], last.amount);
	return rows;
}

/* `positions` has the position of each key's node, or 0. Fills `tasks` with those that have any. */
static void put_samples(struct byte_buffer *out, const struct report *report,
			const uint32_t *positions, struct intern_table *tasks)
{
	SCOPED(sample_list) struct sample_list list = { .report = report };

	out->failed |= !list_samples(&list, positions, tasks);
	if (out->failed)
		return;
	put_varint(out, fill_sample_columns(&list));
	for (size_t i = 0; i < SAMPLE_COLUMNS; i++) {
		out->failed |= list.columns[i].failed;
		put_bytes(out, list.columns[i].bytes.items, list.columns[i].bytes.count);
	}
}

/* For a heap's timeline: the bytes of each task that were allocated, and freed, in each tick. */
static void put_heap_changes(struct byte_buffer *out, const struct report *report,
			     struct intern_table *tasks)
{
	struct cell {
		uint32_t task;
		uint32_t tick;
	};
	const struct profile *profile = report->profile;
	SCOPED(intern) struct intern_table cells = { .key_size = sizeof(struct cell) };
	SCOPED(vector) VECTOR(struct profile_value) sums = { 0 };

	for (uint32_t id = 1; profile_is_heap(profile) && id <= profile->keys.count; id++) {
		const struct profile_key *key = profile_key(profile, id);
		struct shown_task shown = shown_task_of(profile, key);
		struct cell cell = { intern_or_fail(tasks, &shown, &out->failed), key->tick };
		uint32_t row = intern_with_row(&cells, &sums, &cell, &out->failed);

		if (row)
			profile_value_add(&sums.items[row - 1], profile->values.items[id - 1]);
	}
	put_varint(out, sums.count);
	for (uint32_t row = 1; row <= sums.count; row++) {
		const struct cell *cell = intern_key(&cells, row);

		put_varint(out, cell->task);
		put_varint(out, cell->tick);
		put_varint(out, sums.items[row - 1].of[COLUMN_ALLOCATED]);
		put_varint(out, sums.items[row - 1].of[COLUMN_FREED]);
	}
}

/* Nodes come depth first, each as the number of steps up from the node before it to its parent. */
static void put_nodes(struct byte_buffer *out, const struct call_tree *tree, const uint32_t *order)
{
	put_varint(out, tree->nodes.count);
	for (uint32_t position = 1; position <= tree->nodes.count; position++) {
		uint32_t parent = call_tree_node(tree, order[position])->parent, steps = 0;

		for (uint32_t id = order[position - 1]; id != parent; steps++)
			id = call_tree_node(tree, id)->parent;
		put_varint(out, steps);
	}
}

static void put_sites(struct byte_buffer *out, const struct call_tree *tree,
		      const struct intern_table *sites, struct intern_table *strings)
{
	put_varint(out, sites->count);
	for (size_t column = 0; column < SITE_COLUMNS; column++) {
		for (uint32_t number = 1; number <= sites->count; number++) {
			uint32_t id = listed_row(sites, number);
			const struct call_site *site = call_tree_site_at(tree, id);
			uint32_t origin = tree->origins.items[id - 1];
			uint32_t row[] = { site->label, site->binary,	   site->file, site->kind,
					   site->line,	site->is_estimate, origin };

			if (column < SITE_STRING_COLUMNS)
				put_reference(out, strings, row[column]);
			else
				put_varint(out, row[column]);
		}
	}
}

static void put_spreads(struct byte_buffer *out, const struct comparison *comparison,
			const struct call_tree *tree, const struct intern_table *sites)
{
	for (uint32_t number = 1; number <= sites->count; number++) {
		const struct call_site *site = call_tree_site_at(tree, listed_row(sites, number));
		const char *name = intern_string(&tree->labels, site->label);

		put_real(out, comparison_spread_of_box(comparison, name, site->kind, TIME_SELF));
		put_real(out, comparison_spread_of_box(comparison, name, site->kind, TIME_TOTAL));
	}
}

/* Adds the task's name to the tree's labels, as the page has one table of strings. */
static void put_task_name(struct byte_buffer *out, const struct profile *profile, uint32_t name,
			  struct call_tree *tree, struct intern_table *strings)
{
	const char *text = profile_string(profile, name);

	put_reference(out, strings, name ? intern_or_fail(&tree->labels, text, &out->failed) : 0);
}

/* The strings fill the rest of the payload, one to a line; none has a line break of its own. */
static void put_strings(struct byte_buffer *out, const struct call_tree *tree,
			const struct intern_table *strings)
{
	for (uint32_t number = 1; number <= strings->count; number++) {
		const char *text = intern_string(&tree->labels, listed_row(strings, number));

		put_bytes(out, text, strlen(text));
		put_bytes(out, "\n", 1);
	}
}

static void put_tables(struct byte_buffer *out, const struct report *report, struct call_tree *tree)
{
	SCOPED(heap) struct tree_place *places = tree_places(&tree->nodes);
	SCOPED(heap) uint32_t *order = calloc(tree->nodes.count + 1, sizeof(*order));
	SCOPED(intern) struct intern_table sites = { .key_size = sizeof(uint32_t) };
	SCOPED(intern) struct intern_table strings = { .key_size = sizeof(uint32_t) };
	SCOPED(intern) struct intern_table tasks = { .key_size = sizeof(struct shown_task) };

	if (!places || !order) {
		out->failed = true;
		return;
	}
	for (uint32_t id = 1; id <= tree->nodes.count; id++)
		order[places[id].position] = id;
	put_nodes(out, tree, order);
	put_node_sites(out, tree, order, &sites);
	/* The nodes are done with, and their memory serves for sorting the samples. */
	for (uint32_t id = 1; id <= report->profile->keys.count; id++)
		tree->key_nodes[id] = places[tree->key_nodes[id]].position;
	free(MOVE(order));
	free(MOVE(places));
	intern_deinit(&tree->nodes);
	put_samples(out, report, tree->key_nodes, &tasks);
	put_heap_changes(out, report, &tasks);
	put_sites(out, tree, &sites, &strings);
	if (report->comparison)
		put_spreads(out, report->comparison, tree, &sites);
	put_varint(out, tasks.count);
	for (uint32_t id = 1; id <= tasks.count; id++) {
		const struct shown_task *task = intern_key(&tasks, id);

		put_varint(out, task->pid);
		put_task_name(out, report->profile, task->process, tree, &strings);
		put_task_name(out, report->profile, task->thread, tree, &strings);
	}
	put_strings(out, tree, &strings);
}

void html_payload_write(const struct report *report, struct byte_buffer *out)
{
	SCOPED(call_tree) struct call_tree tree;

	out->failed |= call_tree_init(&tree, report, CALLS_IN_FULL) < 0;
	if (out->failed)
		return;
	put_description(out, report);
	put_times(out, report->profile);
	put_sources(out, report);
	put_tables(out, report, &tree);
}

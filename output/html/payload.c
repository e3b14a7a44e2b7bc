#include "output/html/payload.h"

#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/scoped.h"
#include "output/call_tree.h"

enum {
	SITE_COLUMNS = 7,
	SITE_STRING_COLUMNS = 3, /* They come first. */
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

/* Indexed by node, with the root at 0. */
struct placement {
	uint32_t size; /* Of its subtree. */
	uint32_t position; /* In depth-first order. */
	uint32_t next_free; /* The position for its next child. */
	uint32_t depth;
};

/* Fills `order` with the node at each position. */
static void place_nodes(const struct call_tree *tree, struct placement *places, uint32_t *order)
{
	for (uint32_t id = tree->nodes.count; id > 0; id--)
		places[call_tree_node(tree, id)->parent].size += ++places[id].size;
	places[0].next_free = 1;
	for (uint32_t id = 1; id <= tree->nodes.count; id++) {
		struct placement *parent = &places[call_tree_node(tree, id)->parent];

		places[id].position = parent->next_free;
		places[id].next_free = parent->next_free + 1;
		places[id].depth = parent->depth + 1;
		parent->next_free += places[id].size;
		order[places[id].position] = id;
	}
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
	for (uint32_t position = 1; position <= tree->nodes.count && !out->failed; position++) {
		const struct call_node *node = call_tree_node(tree, order[position]);
		struct call call = { node->parent ? call_tree_node(tree, node->parent)->site : 0,
				     node->site };
		uint32_t id = intern_or_fail(&calls, &call, &out->failed);

		put_varint(out, ranks[id]);
		if (!ranks[id])
			ranks[id] = ++callees[call.caller];
	}
	for (uint32_t id = 1; id <= calls.count; id++)
		put_reference(out, sites, ((const struct call *)intern_key(&calls, id))->callee);
}

static int compare_samples(const void *left, const void *right)
{
	const struct shown_sample *a = left, *b = right;

	if (a->position != b->position)
		return a->position < b->position ? -1 : 1;
	if (a->task != b->task)
		return a->task < b->task ? -1 : 1;
	return compare_u64(a->tick, b->tick);
}

/* Samples that differ only in what the page does not show become one. Returns how many remain. */
static size_t merge_samples(struct shown_sample *samples, size_t count)
{
	size_t kept = 0;

	qsort(samples, count, sizeof(*samples), compare_samples);
	for (size_t i = 0; i < count; i++) {
		if (kept && compare_samples(&samples[kept - 1], &samples[i]) == 0)
			samples[kept - 1].amount += samples[i].amount;
		else
			samples[kept++] = samples[i];
	}
	return kept;
}

static void put_sample_columns(struct byte_buffer *out, const struct shown_sample *samples,
			       size_t count)
{
	put_varint(out, count);
	for (size_t i = 0; i < count; i++)
		put_varint(out, samples[i].position - (i ? samples[i - 1].position : 0));
	for (size_t i = 0; i < count; i++)
		put_varint(out, samples[i].task);
	for (size_t i = 0; i < count; i++) {
		bool continues = i && samples[i].position == samples[i - 1].position &&
				 samples[i].task == samples[i - 1].task;

		put_varint(out, samples[i].tick - (continues ? samples[i - 1].tick : 0));
	}
	for (size_t i = 0; i < count; i++)
		put_varint(out, samples[i].amount);
}

/* Fills `tasks` with those that have samples. */
static void put_samples(struct byte_buffer *out, const struct report *report,
			const struct call_tree *tree, const struct placement *places,
			struct intern_table *tasks)
{
	const struct profile *profile = report->profile;
	SCOPED(heap)
	struct shown_sample *samples = calloc(profile->keys.count + 1, sizeof(*samples));
	SCOPED(heap) uint32_t *shown_tasks = calloc(profile->tasks.count + 1, sizeof(*shown_tasks));
	size_t count = 0;

	if (!samples || !shown_tasks) {
		out->failed = true;
		return;
	}
	for (uint32_t id = 1; id <= profile->keys.count; id++) {
		if (!tree->key_nodes[id])
			continue;

		const struct profile_key *key = profile_key(profile, id);
		const struct profile_task *task = profile_task(profile, key->task);
		struct shown_task shown = { task->pid, task->labels[LABEL_PROCESS],
					    task->labels[LABEL_THREAD] };

		if (!shown_tasks[key->task])
			shown_tasks[key->task] = intern_or_fail(tasks, &shown, &out->failed);
		samples[count++] = (struct shown_sample){
			.position = places[tree->key_nodes[id]].position,
			.task = shown_tasks[key->task],
			/* The page reads a comparison as two ticks, the baseline first. */
			.tick = report->comparison ? !key->is_baseline : key->tick,
			.amount = view_amount(report->view, profile->values.items[id - 1]),
		};
	}
	put_sample_columns(out, samples, merge_samples(samples, count));
}

/* Nodes come depth first, each as the number of steps up from the node before it to its parent. */
static void put_nodes(struct byte_buffer *out, const struct call_tree *tree,
		      const struct placement *places, const uint32_t *order)
{
	put_varint(out, tree->nodes.count);
	for (uint32_t position = 1; position <= tree->nodes.count; position++)
		put_varint(out,
			   places[order[position - 1]].depth + 1 - places[order[position]].depth);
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
	SCOPED(heap) struct placement *places = calloc(tree->nodes.count + 1, sizeof(*places));
	SCOPED(heap) uint32_t *order = calloc(tree->nodes.count + 1, sizeof(*order));
	SCOPED(intern) struct intern_table sites = { .key_size = sizeof(uint32_t) };
	SCOPED(intern) struct intern_table strings = { .key_size = sizeof(uint32_t) };
	SCOPED(intern) struct intern_table tasks = { .key_size = sizeof(struct shown_task) };

	if (!places || !order) {
		out->failed = true;
		return;
	}
	place_nodes(tree, places, order);
	put_nodes(out, tree, places, order);
	put_node_sites(out, tree, order, &sites);
	free(MOVE(order));
	put_samples(out, report, tree, places, &tasks);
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

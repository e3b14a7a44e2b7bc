#include "output/html/payload.h"

#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/scoped.h"
#include "output/html/site_tree.h"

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

	if (report->comparison || strcmp(profile->measure.weight_unit, "nanoseconds") != 0)
		return 0;
	for (size_t i = 0; i < profile->values.count; i++) {
		weight_ns += (double)profile->values.items[i].weight_ns;
		amount += (double)view_amount(report->view, profile->values.items[i]);
	}
	return amount > 0 ? weight_ns / amount : 0;
}

static void put_description(struct byte_buffer *out, const struct report *report)
{
	const struct comparison *comparison = report->comparison;

	put_text(out, report->title ? report->title : "");
	put_text(out, report->summary ? report->summary : "");
	put_text(out, report->profile->measure.count_unit);
	put_varint(out, report->view->period_ns ? report->view->period_ns : 1);
	put_real(out, nanoseconds_per_amount(report));
	put_varint(out, report->view->lines);
	put_varint(out, comparison != NULL);
	if (!comparison)
		return;
	put_text(out, comparison->text);
	put_real(out, comparison->scale);
	put_real(out, comparison->counts_per_sample[SIDE_BASELINE]);
	put_real(out, comparison->counts_per_sample[SIDE_NEW]);
	put_varint(out, NOISE_DEVIATIONS);
}

static void put_times(struct byte_buffer *out, const struct report *report)
{
	const struct profile *profile = report->profile;

	put_varint(out, report->comparison ? 0 : profile->tick_ms);
	put_real(out, (double)profile->origin_ms);
	put_varint(out, profile->spans.count);
	for (size_t i = 0; i < profile->spans.count; i++) {
		put_real(out, (double)profile->spans.items[i].start_ms);
		put_real(out, (double)profile->spans.items[i].end_ms);
		put_varint(out, profile->spans.items[i].lost);
	}
}

/*
 * Numbers the rows of a table as they are first referred to. That reference is then written as 0,
 * which costs next to nothing, and the table follows in that order.
 */
struct numbering {
	uint32_t *numbers; /* By row. */
	VECTOR(uint32_t) rows;
};

static void numbering_release(struct numbering *numbering)
{
	free(numbering->numbers);
	vector_deinit(&numbering->rows);
}

static void put_reference(struct byte_buffer *out, struct numbering *numbering, uint32_t row)
{
	put_varint(out, numbering->numbers[row]);
	if (numbering->numbers[row])
		return;
	out->failed |= !vector_push(&numbering->rows, row);
	numbering->numbers[row] = numbering->rows.count;
}

/* Indexed by node, with the root at 0. */
struct placement {
	uint32_t size; /* Of its subtree. */
	uint32_t position; /* In depth-first order. */
	uint32_t next_free; /* The position for its next child. */
	uint32_t depth;
};

static const struct site_node *node_of(const struct site_tree *tree, uint32_t id)
{
	return intern_key(&tree->nodes, id);
}

/* Fills `order` with the node at each position. */
static void place_nodes(const struct site_tree *tree, struct placement *places, uint32_t *order)
{
	for (uint32_t id = tree->nodes.count; id > 0; id--)
		places[node_of(tree, id)->parent].size += ++places[id].size;
	places[0].next_free = 1;
	for (uint32_t id = 1; id <= tree->nodes.count; id++) {
		struct placement *parent = &places[node_of(tree, id)->parent];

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
static void put_node_sites(struct byte_buffer *out, const struct site_tree *tree,
			   const uint32_t *order, struct numbering *sites)
{
	struct call {
		uint32_t caller;
		uint32_t callee;
	};
	struct intern_table calls = { .key_size = sizeof(struct call) };
	SCOPED(heap) uint32_t *ranks = calloc(tree->nodes.count + 1, sizeof(*ranks));
	SCOPED(heap) uint32_t *callees = calloc(tree->sites.count + 1, sizeof(*callees));

	if (!ranks || !callees) {
		out->failed = true;
		return;
	}
	for (uint32_t position = 1; position <= tree->nodes.count; position++) {
		const struct site_node *node = node_of(tree, order[position]);
		struct call call = { node->parent ? node_of(tree, node->parent)->site : 0,
				     node->site };
		uint32_t id = intern_add(&calls, &call);

		if (!id) {
			out->failed = true;
			break;
		}
		put_varint(out, ranks[id]);
		if (!ranks[id])
			ranks[id] = ++callees[call.caller];
	}
	for (uint32_t id = 1; id <= calls.count; id++)
		put_reference(out, sites, ((const struct call *)intern_key(&calls, id))->callee);
	intern_deinit(&calls);
}

static int compare_samples(const void *left, const void *right)
{
	const struct site_sample *a = left, *b = right;

	if (a->node != b->node)
		return a->node < b->node ? -1 : 1;
	if (a->task != b->task)
		return a->task < b->task ? -1 : 1;
	return (a->tick > b->tick) - (a->tick < b->tick);
}

/* Samples that differed only in what the page does not show become one. */
static void merge_samples(struct site_tree *tree)
{
	struct site_sample *samples = tree->samples.items;
	size_t kept = 0;

	vector_sort(&tree->samples, compare_samples);
	for (size_t i = 0; i < tree->samples.count; i++) {
		if (kept && compare_samples(&samples[kept - 1], &samples[i]) == 0)
			samples[kept - 1].amount += samples[i].amount;
		else
			samples[kept++] = samples[i];
	}
	tree->samples.count = kept;
}

static void put_samples(struct byte_buffer *out, const struct site_tree *tree)
{
	const struct site_sample *samples = tree->samples.items;
	size_t count = tree->samples.count;

	put_varint(out, count);
	for (size_t i = 0; i < count; i++)
		put_varint(out, samples[i].node - (i ? samples[i - 1].node : 0));
	for (size_t i = 0; i < count; i++)
		put_varint(out, samples[i].task);
	for (size_t i = 0; i < count; i++) {
		bool continues = i && samples[i].node == samples[i - 1].node &&
				 samples[i].task == samples[i - 1].task;

		put_varint(out, samples[i].tick - (continues ? samples[i - 1].tick : 0));
	}
	for (size_t i = 0; i < count; i++)
		put_varint(out, samples[i].amount);
}

/* The page numbers the nodes by their positions, and so do the tree's samples afterwards. */
static void put_tree(struct byte_buffer *out, struct site_tree *tree, struct numbering *sites)
{
	SCOPED(heap) struct placement *places = calloc(tree->nodes.count + 1, sizeof(*places));
	SCOPED(heap) uint32_t *order = calloc(tree->nodes.count + 1, sizeof(*order));

	if (!places || !order) {
		out->failed = true;
		return;
	}
	place_nodes(tree, places, order);

	/* First, how many steps lead up from the node before to each one's parent. */
	put_varint(out, tree->nodes.count);
	for (uint32_t position = 1; position <= tree->nodes.count; position++)
		put_varint(out,
			   places[order[position - 1]].depth + 1 - places[order[position]].depth);
	put_node_sites(out, tree, order, sites);

	for (size_t i = 0; i < tree->samples.count; i++)
		tree->samples.items[i].node = places[tree->samples.items[i].node].position;
	merge_samples(tree);
	put_samples(out, tree);
}

static void put_sites(struct byte_buffer *out, const struct site_tree *tree,
		      const struct numbering *sites, struct numbering *strings)
{
	static const struct {
		size_t offset;
		bool is_string;
	} columns[] = { { offsetof(struct site, name), true },
			{ offsetof(struct site, binary), true },
			{ offsetof(struct site, file), true },
			{ offsetof(struct site, kind), false },
			{ offsetof(struct site, line), false } };

	put_varint(out, sites->rows.count);
	for (size_t column = 0; column < ARRAY_LEN(columns); column++) {
		for (size_t i = 0; i < sites->rows.count; i++) {
			const char *site = intern_key(&tree->sites, sites->rows.items[i]);
			uint32_t value;

			memcpy(&value, site + columns[column].offset, sizeof(value));
			if (columns[column].is_string)
				put_reference(out, strings, value);
			else
				put_varint(out, value);
		}
	}
}

static void put_tasks(struct byte_buffer *out, const struct site_tree *tree,
		      struct numbering *strings)
{
	put_varint(out, tree->tasks.count);
	for (uint32_t id = 1; id <= tree->tasks.count; id++) {
		const struct site_task *task = intern_key(&tree->tasks, id);

		put_varint(out, task->pid);
		put_reference(out, strings, task->process);
		put_reference(out, strings, task->thread);
	}
}

/* They fill the rest of the payload, one to a line; none has a line break of its own. */
static void put_strings(struct byte_buffer *out, const struct site_tree *tree,
			const struct numbering *strings)
{
	for (size_t i = 0; i < strings->rows.count; i++) {
		const char *text = intern_string(&tree->strings, strings->rows.items[i]);

		put_bytes(out, text, strlen(text));
		put_bytes(out, "\n", 1);
	}
}

static void put_tables(struct byte_buffer *out, struct site_tree *tree)
{
	SCOPED(numbering)
	struct numbering sites = { .numbers = calloc(tree->sites.count + 1, sizeof(uint32_t)) };
	SCOPED(numbering)
	struct numbering strings = { .numbers = calloc(tree->strings.count + 1, sizeof(uint32_t)) };

	if (!sites.numbers || !strings.numbers) {
		out->failed = true;
		return;
	}
	put_tree(out, tree, &sites);
	put_sites(out, tree, &sites, &strings);
	put_tasks(out, tree, &strings);
	put_strings(out, tree, &strings);
}

void html_payload_write(const struct report *report, struct byte_buffer *out)
{
	struct site_tree tree;

	out->failed |= site_tree_init(&tree, report) < 0;
	if (!out->failed) {
		put_description(out, report);
		put_times(out, report);
		put_tables(out, &tree);
	}
	site_tree_deinit(&tree);
}

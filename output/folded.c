/* The text can be hundreds of times the size of the tree, so the tree is sorted, not the lines. */
#include "output/folded.h"

#include <errno.h>
#include <string.h>

#include "base/byte_buffer.h"
#include "base/scoped.h"
#include "output/call_tree.h"

enum {
	TAIL_SIZE = 48
};

/* A node's own line and the lines below it sort apart: "f 1", then "f.cold 1", then "f;g 1". */
struct step {
	uint32_t node;
	bool descends;
	size_t prefix_length;
};

struct writer {
	struct call_tree tree;
	const struct comparison *comparison;
	struct family {
		uint32_t first_child;
		uint32_t next_sibling;
	} * families;
	VECTOR(struct step) steps; /* The next one is last. */
	struct byte_buffer line;
};

static void writer_release(struct writer *writer)
{
	call_tree_release(&writer->tree);
	free(writer->families);
	vector_deinit(&writer->steps);
	byte_buffer_release(&writer->line);
}

/* A stack that vanished stays, however small the scale makes it. */
static uint64_t baseline_of(const struct writer *writer, uint32_t node)
{
	uint64_t count = writer->comparison ? writer->tree.baseline_self[node] : 0;

	return count ? (uint64_t)fmax(1, round((double)count * writer->comparison->scale)) : 0;
}

/* Writes a space and the number so that they end at `end`. Returns where they begin. */
static char *prepend_count(char *end, uint64_t count)
{
	do
		*--end = (char)('0' + count % 10);
	while (count /= 10);
	*--end = ' ';
	return end;
}

/* What follows the label in the step's lines. */
static const char *tail_of(const struct writer *writer, const struct step *step,
			   char buffer[TAIL_SIZE])
{
	if (step->descends)
		return ";";

	char *tail = memcpy(buffer + TAIL_SIZE - sizeof("\n"), "\n", sizeof("\n"));
	tail = prepend_count(tail, writer->tree.self[step->node]);
	return writer->comparison ? prepend_count(tail, baseline_of(writer, step->node)) : tail;
}

static int compare_steps_backwards(const void *left, const void *right, void *context)
{
	const struct writer *writer = context;
	const char *a = call_tree_label(&writer->tree, ((const struct step *)left)->node);
	const char *b = call_tree_label(&writer->tree, ((const struct step *)right)->node);
	char a_tail[TAIL_SIZE], b_tail[TAIL_SIZE];
	bool a_in_tail = false, b_in_tail = false;

	/* A node's two steps share its label, which may be long. */
	if (a == b)
		a = b = "";
	for (;; a++, b++) {
		if (!*a && !a_in_tail) {
			a = tail_of(writer, left, a_tail);
			a_in_tail = true;
		}
		if (!*b && !b_in_tail) {
			b = tail_of(writer, right, b_tail);
			b_in_tail = true;
		}
		if (*a != *b || !*a)
			return (unsigned char)*b - (unsigned char)*a;
	}
}

static bool plan_children(struct writer *writer, uint32_t parent)
{
	size_t floor = writer->steps.count;

	for (uint32_t node = writer->families[parent].first_child; node;
	     node = writer->families[node].next_sibling) {
		struct step step = { .node = node, .prefix_length = writer->line.bytes.count };

		if ((writer->tree.self[node] || baseline_of(writer, node)) &&
		    !vector_push(&writer->steps, step))
			return false;
		step.descends = true;
		if (writer->families[node].first_child && !vector_push(&writer->steps, step))
			return false;
	}
	if (writer->steps.count > floor + 1)
		qsort_r(writer->steps.items + floor, writer->steps.count - floor,
			sizeof(struct step), compare_steps_backwards, writer);
	return true;
}

int folded_write(const struct report *report, FILE *stream)
{
	SCOPED(writer) struct writer writer = { .comparison = report->comparison };

	if (call_tree_init(&writer.tree, report, CALLS_FOLDED) < 0)
		return -ENOMEM;
	writer.families = calloc(writer.tree.nodes.count + 1, sizeof(*writer.families));
	if (!writer.families)
		return -ENOMEM;
	for (uint32_t node = 1; node <= writer.tree.nodes.count; node++) {
		struct family *parent =
			&writer.families[call_tree_node(&writer.tree, node)->parent];

		writer.families[node].next_sibling = parent->first_child;
		parent->first_child = node;
	}

	bool ok = plan_children(&writer, 0);
	while (ok && writer.steps.count > 0 && !ferror(stream)) {
		struct step step = writer.steps.items[--writer.steps.count];
		char buffer[TAIL_SIZE];
		const char *label = call_tree_label(&writer.tree, step.node);
		const char *tail = tail_of(&writer, &step, buffer);

		writer.line.bytes.count = step.prefix_length;
		put_bytes(&writer.line, label, strlen(label));
		put_bytes(&writer.line, tail, strlen(tail));
		ok = !writer.line.failed;
		if (ok && step.descends)
			ok = plan_children(&writer, step.node);
		else if (ok)
			fwrite_unlocked(writer.line.bytes.items, 1, writer.line.bytes.count,
					stream);
	}
	return ok ? 0 : -ENOMEM;
}

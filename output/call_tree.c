#include "output/call_tree.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/scoped.h"
#include "base/text.h"
#include "output/language_view.h"
#include "output/stack_walk.h"

#define UNNAMED "[unnamed]"
#define KEYS_AHEAD 16

/* The site that a frame had when it was last met, and in which binary that was. */
struct frame_memo {
	uint32_t site;
	uint32_t binary;
};

struct builder {
	struct call_tree *tree;
	const struct profile *profile;
	const struct view *view;
	const struct comparison *comparison;
	enum call_detail detail;
	struct frame_memo *frames;
	uint32_t *task_nodes; /* For each task, the node under which its stacks go. */
	bool needs_origins; /* Only waits and allocations are charged by them. */
	bool failed;
};

static const enum box_kind box_kinds[FRAME_KIND_COUNT] = {
	[FRAME_NATIVE] = BOX_USER,  [FRAME_INLINED] = BOX_INLINED, [FRAME_KERNEL] = BOX_KERNEL,
	[FRAME_JIT] = BOX_JIT,	    [FRAME_MARK] = BOX_TASK,	   [FRAME_LANGUAGE] = BOX_JIT,
	[FRAME_ESTIMATE] = BOX_JIT,
};

/* Readers of folded text split at ';', and take a last word that is a number for a count. */
static void make_foldable(char *label)
{
	size_t end = strlen(label);

	for (char *semicolon = label; (semicolon = strchr(semicolon, ';'));)
		*semicolon = ':';
	while (end > 0 && label[end - 1] == ' ')
		label[--end] = '_';

	end = strlen(label);
	size_t start = end;
	while (start > 0 && (isdigit((unsigned char)label[start - 1]) || label[start - 1] == '.'))
		start--;
	if (start > 0 && start < end && label[start - 1] == ' ')
		label[start - 1] = '_';
	/* Some also drop leading spaces, and lines that begin as a comment does. */
	if (label[0] == ' ' || label[0] == '#')
		label[0] = '_';
}

size_t label_length_without_suffix(const char *label)
{
	size_t length = strlen(label);
	bool has_suffix = length >= 4 && strncmp(label + length - 4, "_[", 2) == 0 &&
			  strchr("kijw", label[length - 2]) && label[length - 1] == ']';

	return has_suffix ? length - 4 : length;
}

static uint32_t add_folded_label(struct builder *builder, const char *name, const char *suffix)
{
	char label[CALL_LABEL_SIZE];

	text_join(label, sizeof(label), name[0] ? name : UNNAMED, suffix);
	make_foldable(label);
	/* No line begins with a language's frame, and a private method of JavaScript is "#name". */
	if (name[0] == '#' && strcmp(suffix, frame_suffix(FRAME_LANGUAGE)) == 0)
		label[0] = '#';

	/* A name must not pass for a kind of frame that it is not. */
	size_t length = label_length_without_suffix(label);
	if (!suffix[0] && label[length])
		label[length] = '-';
	return intern_or_fail(&builder->tree->labels, label, &builder->failed);
}

/* Whether the name is like "Report.build (app.py)". html/profile.js has the same rule. */
static bool ends_in_file(const char *name, const char *file)
{
	char ending[CALL_LABEL_SIZE / 2];
	size_t length = strlen(name);

	snprintf(ending, sizeof(ending), " (%s)", file);
	return length >= strlen(ending) && strcmp(name + length - strlen(ending), ending) == 0;
}

/* Copies the frame's name, with its file and line if the view shows those. */
static void spell_frame(const struct builder *builder, const struct profile_frame *frame,
			char out[CALL_LABEL_SIZE])
{
	const char *name = profile_string(builder->profile, frame->name);

	if (!builder->view->lines || !frame->file || !frame->line) {
		text_join(out, CALL_LABEL_SIZE, name, "");
		return;
	}

	const char *file = basename(profile_string(builder->profile, frame->file));
	const char *about = frame->kind == FRAME_ESTIMATE ? "~" : "";
	if (box_kinds[frame->kind] == BOX_JIT && ends_in_file(name, file))
		snprintf(out, CALL_LABEL_SIZE, "%.*s:%s%u)", (int)strlen(name) - 1, name, about,
			 frame->line);
	else
		snprintf(out, CALL_LABEL_SIZE, "%s (%s:%s%u)", name[0] ? name : UNNAMED, file,
			 about, frame->line);
}

static struct call_site folded_site(struct builder *builder, const struct profile_frame *frame)
{
	const char *suffix = frame_suffix(frame->kind);
	char name[CALL_LABEL_SIZE];

	spell_frame(builder, frame, name);

	/* Frames that have one label must have one site, so only the label tells the kind. */
	uint32_t label = add_folded_label(builder, name, suffix);
	const char *text = intern_string(&builder->tree->labels, label);
	return (struct call_site){ .label = label,
				   .kind = suffix[0] ? box_kinds[frame->kind] :
						       box_kind_of_mark(text, BOX_USER) };
}

static uint32_t copy_string(struct builder *builder, uint32_t id)
{
	return id ? intern_or_fail(&builder->tree->labels, profile_string(builder->profile, id),
				   &builder->failed) :
		    0;
}

static struct call_site full_site(struct builder *builder, const struct profile_frame *frame,
				  uint32_t binary)
{
	return (struct call_site){
		.label = copy_string(builder, frame->name),
		/* A mark that was read from a file may have only its name to tell it by. */
		.kind = box_kind_of_mark(profile_string(builder->profile, frame->name),
					 box_kinds[frame->kind]),
		.binary = copy_string(builder, binary),
		.file = copy_string(builder, frame->file),
		.line = frame->line,
		.is_estimate = frame->kind == FRAME_ESTIMATE && frame->line,
	};
}

static const char *binary_label(const struct builder *builder, const struct profile_frame *frame,
				uint32_t binary)
{
	if (frame->kind == FRAME_KERNEL)
		return "[kernel]";
	if (!binary)
		return frame->kind == FRAME_JIT ? UNNAMED_JIT_NAME : "[no binary]";
	return basename(profile_string(builder->profile, binary));
}

/* A frame that has no file goes by its binary; or by its name, where lines are wanted. */
static struct call_site grouped_site(struct builder *builder, const struct profile_frame *frame,
				     uint32_t binary)
{
	const char *file = profile_string(builder->profile, frame->file);
	struct call_site site = { .kind = frame->kind == FRAME_KERNEL ? BOX_KERNEL : BOX_USER };
	char label[CALL_LABEL_SIZE];

	if (frame->kind == FRAME_MARK || (builder->detail == CALLS_BY_LINE && !frame->file))
		return folded_site(builder, frame);
	if (builder->detail == CALLS_BY_LINE) {
		snprintf(label, sizeof(label), "%s:%s%u in %s", file,
			 frame->kind == FRAME_ESTIMATE ? "~" : "", frame->line,
			 profile_string(builder->profile, frame->name));
		site.function = copy_string(builder, frame->name);
		site.file = copy_string(builder, frame->file);
		site.line = frame->line;
	} else if (builder->detail == CALLS_BY_BINARY || frame->kind == FRAME_KERNEL) {
		snprintf(label, sizeof(label), "%s", binary_label(builder, frame, binary));
	} else if (frame->file) {
		snprintf(label, sizeof(label), "%s", file);
	} else {
		snprintf(label, sizeof(label), "[no file in %s]",
			 binary_label(builder, frame, binary));
	}
	site.label = intern_or_fail(&builder->tree->labels, label, &builder->failed);
	return site;
}

static struct call_site site_of(struct builder *builder, const struct profile_frame *frame,
				uint32_t binary)
{
	if (builder->detail == CALLS_FOLDED)
		return folded_site(builder, frame);
	return builder->detail == CALLS_IN_FULL ? full_site(builder, frame, binary) :
						  grouped_site(builder, frame, binary);
}

/* A new site has no origin yet. */
static uint32_t add_site(struct builder *builder, struct call_site site)
{
	struct call_tree *tree = builder->tree;
	uint32_t id = intern_add(&tree->sites, &site);

	if (id > tree->origins.count && !vector_push(&tree->origins, ORIGIN_NONE))
		id = 0;
	builder->failed |= !id;
	return id;
}

/* A site that stands for code of several origins takes the one nearest to the user's own. */
static void note_origin(struct builder *builder, uint32_t site, uint32_t location,
			const struct profile_frame *frame)
{
	const struct profile *profile = builder->profile;
	uint8_t *known = &builder->tree->origins.items[site - 1];
	enum code_origin origin =
		builder->comparison ?
			builder->comparison->origins.items[location - 1] :
			code_origin_of(profile, frame, profile_location(profile, location)->binary);

	if (origin < *known)
		*known = origin;
}

static uint32_t add_node(struct builder *builder, uint32_t parent, uint32_t site)
{
	return intern_or_fail(&builder->tree->nodes, &(struct call_node){ parent, site },
			      &builder->failed);
}

static uint32_t add_frame_node(void *context, uint32_t parent, const struct profile_stack *stack,
			       uint32_t id)
{
	struct builder *builder = context;
	uint32_t binary = profile_location(builder->profile, stack->location)->binary;
	struct frame_memo *memo = &builder->frames[id];

	if (!memo->site || memo->binary != binary) {
		const struct profile_frame *frame = profile_frame(builder->profile, id);

		memo->site = add_site(builder, site_of(builder, frame, binary));
		memo->binary = binary;
		if (memo->site && builder->needs_origins)
			note_origin(builder, memo->site, stack->location, frame);
	}
	if ((builder->detail == CALLS_BY_BINARY || builder->detail == CALLS_BY_FILE) && parent &&
	    call_tree_node(builder->tree, parent)->site == memo->site)
		return parent;
	return add_node(builder, parent, memo->site);
}

/* `name` is NULL for the box that holds the samples which have neither a task nor a frame. */
static uint32_t add_task_node(struct builder *builder, uint32_t parent, const char *name)
{
	struct call_site site = { .kind = BOX_TASK };

	if (builder->detail != CALLS_IN_FULL)
		site.label = add_folded_label(builder, name ? name : "", "");
	else if (name)
		site.label = intern_or_fail(&builder->tree->labels, name, &builder->failed);
	return add_node(builder, parent, add_site(builder, site));
}

static uint32_t node_of_task(struct builder *builder, uint32_t id)
{
	if (builder->task_nodes[id])
		return builder->task_nodes[id];

	const struct profile *profile = builder->profile;
	const struct profile_task *task = profile_task(profile, id);
	char buffer[GROUP_NAME_SIZE];
	const char *group = group_name(profile, task, builder->view->grouping, buffer);
	uint32_t node = group ? add_task_node(builder, 0, group) : 0;

	/* A profile from another tool may name no process and no thread. */
	if (task->labels[LABEL_PROCESS])
		node = add_task_node(builder, node,
				     profile_string(profile, task->labels[LABEL_PROCESS]));
	if (builder->view->threads && task->labels[LABEL_THREAD])
		node = add_task_node(builder, node,
				     profile_string(profile, task->labels[LABEL_THREAD]));
	builder->task_nodes[id] = node;
	return node;
}

static bool add_nodes(struct builder *builder)
{
	const struct profile *profile = builder->profile;
	SCOPED(stack_walk)
	struct stack_walk walk = { profile, builder->view->no_kernel, add_frame_node,
				   .context = builder };

	for (uint32_t id = 1; id <= profile->keys.count && !builder->failed && !walk.failed; id++) {
		const struct profile_key *key = profile_key(profile, id);

		if (id + KEYS_AHEAD <= profile->keys.count)
			stack_walk_prefetch(&walk, profile_key(profile, id + KEYS_AHEAD)->stack);
		if (builder->detail == CALLS_IN_FULL &&
		    !view_amount(builder->view, profile->values.items[id - 1]))
			continue;

		uint32_t node = stack_walk(&walk, node_of_task(builder, key->task), key->stack);
		builder->tree->key_nodes[id] = node ? node : add_task_node(builder, 0, NULL);
	}
	return !builder->failed && !walk.failed;
}

static bool find_waker_marks(struct call_tree *tree)
{
	bool has_wakers = false;

	for (uint32_t site = 1; site <= tree->sites.count; site++)
		has_wakers |= call_tree_site_at(tree, site)->kind == BOX_WAKER;
	if (!has_wakers)
		return true;

	uint32_t *marks = tree->waker_marks = calloc(tree->nodes.count + 1, sizeof(*marks));
	for (uint32_t id = 1; marks && id <= tree->nodes.count; id++) {
		uint32_t parent = call_tree_node(tree, id)->parent;

		marks[id] = marks[parent];
		if (!marks[id] && parent && call_tree_site(tree, id)->kind == BOX_WAKER &&
		    call_tree_site(tree, parent)->kind == BOX_BLOCKED)
			marks[id] = id;
	}
	return marks;
}

static int count_nodes(struct call_tree *tree, const struct report *report)
{
	const struct profile *profile = report->profile;

	tree->self = calloc(tree->nodes.count + 1, sizeof(*tree->self));
	tree->baseline_self = calloc(tree->nodes.count + 1, sizeof(*tree->baseline_self));
	if (!tree->self || !tree->baseline_self)
		return -ENOMEM;
	for (uint32_t id = 1; id <= profile->keys.count; id++) {
		uint64_t *amounts =
			profile_key(profile, id)->is_baseline ? tree->baseline_self : tree->self;

		amounts[tree->key_nodes[id]] +=
			view_amount(report->view, profile->values.items[id - 1]);
	}
	for (uint32_t id = 1; id <= tree->nodes.count; id++)
		tree->self[id] = view_count(report->view, tree->self[id]);
	return 0;
}

int call_tree_init(struct call_tree *tree, const struct report *report, enum call_detail detail)
{
	const struct profile *profile = report->profile;
	SCOPED(heap) struct frame_memo *frames = calloc(profile->frames.count + 1, sizeof(*frames));
	SCOPED(heap) uint32_t *task_nodes = calloc(profile->tasks.count + 1, sizeof(*task_nodes));
	struct builder builder = { tree,
				   profile,
				   report->view,
				   report->comparison,
				   detail,
				   frames,
				   task_nodes,
				   .needs_origins =
					   profile_has_wait_marks(profile) ||
					   intern_find(&profile->strings, ALLOCATED_MARK) };

	*tree = (struct call_tree){ .sites.key_size = sizeof(struct call_site),
				    .nodes = { sizeof(struct call_node), .is_tree = true } };
	tree->key_nodes = calloc(profile->keys.count + 1, sizeof(*tree->key_nodes));
	if (!frames || !task_nodes || !tree->key_nodes || !add_nodes(&builder) ||
	    !find_waker_marks(tree))
		return -ENOMEM;
	return detail == CALLS_IN_FULL ? 0 : count_nodes(tree, report);
}

void call_tree_release(struct call_tree *tree)
{
	intern_deinit(&tree->labels);
	intern_deinit(&tree->sites);
	vector_deinit(&tree->origins);
	intern_deinit(&tree->nodes);
	free(tree->key_nodes);
	free(tree->waker_marks);
	free(tree->self);
	free(tree->baseline_self);
}

uint64_t *call_tree_totals(const struct call_tree *tree, const uint64_t *self)
{
	uint64_t *totals = calloc(tree->nodes.count + 1, sizeof(*totals));

	for (uint32_t id = tree->nodes.count; totals && id > 0; id--) {
		totals[id] += self[id];
		totals[call_tree_node(tree, id)->parent] += totals[id];
	}
	return totals;
}

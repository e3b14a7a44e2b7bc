/*
 * A profile as one view shows it: a tree of boxes, in which siblings at the same site are one box.
 * Groups, processes and threads come first, and frames below them. Numbers count from 1.
 */
#pragma once

#include "output/box_kind.h"
#include "output/code_origin.h"
#include "output/report.h"

enum {
	CALL_LABEL_SIZE = 2200
};

enum call_detail {
	/* A label is spelled as in folded text, and a site has no binary, file or line. */
	CALLS_FOLDED,
	/* A label is a plain name. Keys that have no amount are left out, and so is `self`. */
	CALLS_IN_FULL,
	/* As CALLS_FOLDED, but a label is a frame's binary or file. Calls within one are one box.
	 */
	CALLS_BY_BINARY,
	CALLS_BY_FILE,
	/* As CALLS_FOLDED, but a label is like "src/lex.c:12 in parse", and its site has all three.
	 */
	CALLS_BY_LINE,
};

static inline enum call_detail call_detail_by(enum table_subject subject)
{
	static const enum call_detail details[TABLE_SUBJECT_COUNT] = {
		[BY_FUNCTION] = CALLS_FOLDED,
		[BY_BINARY] = CALLS_BY_BINARY,
		[BY_FILE] = CALLS_BY_FILE,
		[BY_LINE] = CALLS_BY_LINE,
	};

	return details[subject];
}

/* What a box shows. Its strings are numbers in the tree's `labels`. */
struct call_site {
	uint32_t label;
	uint32_t kind; /* enum box_kind */
	uint32_t binary;
	uint32_t function; /* Only by line, where the label has more than the name. */
	uint32_t file;
	uint32_t line;
	uint32_t
		is_estimate; /* Whether the line is. A whole word, as a key must have no padding. */
};

struct call_node {
	uint32_t parent; /* Zero under the root. A parent's number is below its children's. */
	uint32_t site;
};

struct call_tree {
	struct intern_table labels;
	struct intern_table sites;
	VECTOR(uint8_t) origins; /* An enum code_origin for each site, the first at 0. */
	struct intern_table nodes;
	uint32_t *key_nodes; /* For each of the profile's keys, the node at which it ends. */
	/* For each node, the waker's mark that it is or lies under; or 0. NULL if there is none. */
	uint32_t *waker_marks;
	/* For each node, its count without its callees. Only a comparison has a baseline. */
	uint64_t *self;
	uint64_t *baseline_self; /* Not scaled. */
};

/* Returns 0 or -ENOMEM. The tree needs its release either way. */
int call_tree_init(struct call_tree *tree, const struct report *report, enum call_detail detail);
void call_tree_release(struct call_tree *tree);

/* Adds up `self` from the leaves. Returns an array on the heap, with the sum at 0; or NULL. */
uint64_t *call_tree_totals(const struct call_tree *tree, const uint64_t *self);

/* The length of a label in folded text, without a suffix such as "_[k]". */
size_t label_length_without_suffix(const char *label);

static inline const struct call_site *call_tree_site_at(const struct call_tree *tree, uint32_t site)
{
	return intern_key(&tree->sites, site);
}

static inline const char *call_tree_site_label(const struct call_tree *tree, uint32_t site)
{
	return intern_string(&tree->labels, call_tree_site_at(tree, site)->label);
}

/* The rest take the number of a node. */
static inline const struct call_node *call_tree_node(const struct call_tree *tree, uint32_t id)
{
	return intern_key(&tree->nodes, id);
}

static inline const struct call_site *call_tree_site(const struct call_tree *tree, uint32_t id)
{
	return call_tree_site_at(tree, call_tree_node(tree, id)->site);
}

static inline const char *call_tree_label(const struct call_tree *tree, uint32_t id)
{
	return call_tree_site_label(tree, call_tree_node(tree, id)->site);
}

static inline enum code_origin call_tree_origin(const struct call_tree *tree, uint32_t id)
{
	return tree->origins.items[call_tree_node(tree, id)->site - 1];
}

static inline bool call_tree_is_task(const struct call_tree *tree, uint32_t id)
{
	return call_tree_site(tree, id)->kind == BOX_TASK;
}

static inline uint32_t call_tree_waker_mark(const struct call_tree *tree, uint32_t id)
{
	return tree->waker_marks ? tree->waker_marks[id] : 0;
}

/* Whether the node is a frame of a waker. Those did not take the time that they stand over. */
static inline bool call_tree_is_of_waker(const struct call_tree *tree, uint32_t id)
{
	uint32_t mark = call_tree_waker_mark(tree, id);

	return mark && mark != id;
}

/* The last node of the stack that has the thread's own frames or marks. */
static inline uint32_t call_tree_before_waker(const struct call_tree *tree, uint32_t id)
{
	uint32_t mark = call_tree_waker_mark(tree, id);

	return mark ? call_tree_node(tree, mark)->parent : id;
}

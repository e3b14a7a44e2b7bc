/* Small questions about DWARF's entries (DIEs), and a walk through them. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdbool.h>

enum {
	MAX_DIE_NESTING = 128
};

/* These two also look in the entries that this one refers to. They give NULL or 0 for none. */
static inline const char *die_text(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static inline uint64_t die_number(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) == 0 ? number :
											    0;
}

static inline const char *die_symbol(Dwarf_Die *function)
{
	return die_text(function, DW_AT_linkage_name) ?:
							die_text(function, DW_AT_MIPS_linkage_name);
}

struct die_walk {
	Dwarf_Die path[MAX_DIE_NESTING];
	int depth;
};

/* Both return the next entry below `root`, or NULL at the end. */
static inline Dwarf_Die *die_walk_begin(struct die_walk *walk, Dwarf_Die *root)
{
	walk->depth = 0;
	return dwarf_child(root, walk->path) == 0 ? walk->path : NULL;
}

static inline Dwarf_Die *die_walk_on(struct die_walk *walk, bool enters)
{
	Dwarf_Die *die = &walk->path[walk->depth];

	if (enters && walk->depth + 1 < MAX_DIE_NESTING && dwarf_child(die, die + 1) == 0)
		return &walk->path[++walk->depth];
	for (; walk->depth >= 0; walk->depth--) {
		die = &walk->path[walk->depth];
		if (dwarf_siblingof(die, die) == 0)
			return die;
	}
	return NULL;
}

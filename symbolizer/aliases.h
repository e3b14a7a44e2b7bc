/*
 * Several symbols at one address are either names for one function, as memcpy and __memcpy are, or
 * different functions whose identical code a compiler or linker has folded into one copy.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbolizer/demangle.h"
#include "symbolizer/symbol_table.h"

/* The symbols of one table that begin at the same address. */
struct aliases {
	const struct symbol_table *table;
	size_t first;
	size_t count; /* Zero if no symbol covers the address. */
	struct code_range range;
};

/* Takes a NULL table as an empty one. */
struct aliases aliases_at(const struct symbol_table *table, uint64_t elf_vaddr);

void aliases_name(const struct aliases *aliases, size_t index, char out[NAME_SIZE]);
/* Once demangled, so that a constructor's two symbols have one name. */
bool aliases_differ_in_name(const struct aliases *aliases);
/* Whether the symbols alone show folding. C's never do: only its DWARF tells them from aliases. */
bool aliases_show_folding(const struct aliases *aliases);

/* Gives the name of the symbol that belongs to a function of DWARF. Returns false if none does. */
bool aliases_find_function(const struct aliases *aliases, Dwarf_Die *function, char out[NAME_SIZE]);

/* Marks a function's name: the samples in its code may be those of other functions. */
void name_mark_shared(char name[NAME_SIZE]);
bool name_is_marked_shared(const char *name);

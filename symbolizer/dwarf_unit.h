/* The units of a binary's DWARF, and the functions of one of them at a time, by address. */
#pragma once

#include "symbolizer/aliases.h"
#include "symbolizer/die.h"
#include "symbolizer/line_table.h"
#include "symbolizer/split_dwarf.h"

struct die_range {
	uint64_t start;
	uint64_t end;
	Dwarf_Off die;
};

struct range_index {
	VECTOR(struct die_range) ranges;
};

/* A zeroed one is none. */
struct dwarf_unit {
	Dwarf_Die die; /* In the binary's own DWARF, so a skeleton if the unit is split. */
	Dwarf *dwarf; /* What holds the functions. */
	bool is_split;
	uint64_t split_base; /* What the ranges of a split unit count from, or 0. */
	struct range_index functions;
	VECTOR(Dwarf_Off) codeless_functions; /* Defined, but with no address. */
	struct line_table lines;
};

struct dwarf_units {
	struct dwarf_image main;
	struct dwarf_image shared;
	struct split_dwarf split;
	/* From .debug_aranges, or from the units that it lacks, as it does all of clang's. */
	struct range_index index;
	struct dwarf_unit current; /* That of the last address. */
};

/* Where an address is. */
struct dwarf_place {
	struct dwarf_unit *unit;
	bool has_function;
	Dwarf_Die function;
};

/* Takes zeroed units, which need their deinit either way. */
int dwarf_units_init(struct dwarf_units *units, const struct binary *binary,
		     struct elf_file *holder, bool lines);
void dwarf_units_deinit(struct dwarf_units *units);

/* The aliases are the address's symbols. The result is valid until the next call. */
bool dwarf_units_find(struct dwarf_units *units, uint64_t elf_vaddr, const struct aliases *aliases,
		      struct dwarf_place *out);

bool dwarf_units_lack_split_unit(struct dwarf_units *units);

/* Whether one of the ranges of an entry in the unit has the address. */
bool dwarf_unit_holds(const struct dwarf_unit *unit, Dwarf_Die *die, uint64_t elf_vaddr);

#include "symbolizer/dwarf_unit.h"

#include <errno.h>

#include "base/array.h"
#include "base/heap.h"
#include "symbolizer/aranges.h"

enum {
	MAX_RANGES = 4 << 20,
	UNITS_PER_MEMORY_CHECK = 64,
	MAX_RIVALS = 64, /* How many functions at one address are compared with its symbols. */
	AFTER_SINGLE_RANGE = 1, /* What dwarf_ranges returns for low_pc and high_pc. */
};

struct range_walk {
	Dwarf_Die *die;
	uint64_t split_base;
	ptrdiff_t next;
	Dwarf_Addr base, start, end;
};

/* libdw does not see a split unit's skeleton, so it counts a list's ranges from 0. */
static bool next_range(struct range_walk *walk)
{
	walk->next = dwarf_ranges(walk->die, walk->next, &walk->base, &walk->start, &walk->end);
	if (walk->next > AFTER_SINGLE_RANGE && !walk->base) {
		walk->start += walk->split_base;
		walk->end += walk->split_base;
	}
	return walk->next > 0;
}

bool dwarf_unit_holds(const struct dwarf_unit *unit, Dwarf_Die *die, uint64_t elf_vaddr)
{
	for (struct range_walk walk = { die, .split_base = unit->split_base }; next_range(&walk);)
		if (walk.start <= elf_vaddr && elf_vaddr < walk.end)
			return true;
	return false;
}

/* Returns false if there is no room. */
static bool add_range(struct range_index *index, struct die_range range)
{
	return is_tombstone(range.start) || range.start >= range.end ||
	       (index->ranges.count < MAX_RANGES && vector_push(&index->ranges, range));
}

/* Returns whether the entry has any range, even a discarded one. */
static bool index_ranges(struct range_index *index, Dwarf_Die *die, uint64_t split_base)
{
	bool has_range = false;

	for (struct range_walk walk = { die, .split_base = split_base }; next_range(&walk);) {
		has_range = true;
		if (!add_range(index,
			       (struct die_range){ walk.start, walk.end, dwarf_dieoffset(die) }))
			break;
	}
	return has_range;
}

/* To read a unit's own entry, libdw first parses most of the unit's abbreviations. */
static void index_unit(struct range_index *index, Dwarf_Die *die, const struct aranges *aranges)
{
	struct die_range range = { .die = dwarf_dieoffset(die) };
	size_t known = index->ranges.count;
	struct arange_set set;

	if (aranges_find(aranges, range.die - dwarf_cuoffset(die), &set))
		while (arange_set_next(&set, &range.start, &range.end) && add_range(index, range))
			continue;
	if (index->ranges.count == known)
		index_ranges(index, die, 0);
}

/* Among copies of one function that a linker merged, the first in the file is found first. */
static int compare_ranges(const void *left, const void *right)
{
	const struct die_range *a = left, *b = right;

	return a->start != b->start ? compare_u64(a->start, b->start) : compare_u64(b->die, a->die);
}

/* Returns the last range that starts at or below the address, or NULL. */
static const struct die_range *nearest_range(const struct range_index *index, uint64_t elf_vaddr)
{
	size_t count = count_keys_up_to(index->ranges.items, index->ranges.count,
					sizeof(struct die_range), elf_vaddr);

	return count ? &index->ranges.items[count - 1] : NULL;
}

/* Returns the next range that has the same start, or NULL. */
static const struct die_range *rival_of(const struct range_index *index,
					const struct die_range *range)
{
	return range > index->ranges.items && range[-1].start == range->start ? range - 1 : NULL;
}

static bool may_hold_functions(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
	       tag == DW_TAG_lexical_block || tag == DW_TAG_class_type ||
	       tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

static void index_functions(struct dwarf_unit *unit, Dwarf_Die *root)
{
	struct die_walk walk;

	unit->dwarf = dwarf_cu_getdwarf(root->cu);
	unit->functions.ranges.count = unit->codeless_functions.count = 0;
	for (Dwarf_Die *die = die_walk_begin(&walk, root); die;) {
		int tag = dwarf_tag(die);

		if (tag == DW_TAG_subprogram && !dwarf_hasattr(die, DW_AT_declaration) &&
		    !index_ranges(&unit->functions, die, unit->split_base) &&
		    unit->codeless_functions.count < MAX_RANGES)
			(void)vector_push(&unit->codeless_functions, dwarf_dieoffset(die));
		die = die_walk_on(&walk, may_hold_functions(tag));
	}
	vector_sort(&unit->functions.ranges, compare_ranges);
}

static void enter_unit(struct dwarf_units *units, Dwarf_Die die)
{
	struct dwarf_unit *unit = &units->current;
	struct cursor programs = dwarf_image_section(&units->main, DWARF_LINE);
	Dwarf_Die root = die;

	unit->die = die;
	unit->is_split = split_dwarf_find(&units->split, &unit->die, &root);
	if (!unit->is_split || dwarf_lowpc(&die, &unit->split_base) != 0)
		unit->split_base = 0;
	index_functions(unit, &root);

	cursor_seek(&programs, die_number(&die, DW_AT_stmt_list));
	programs.failed |= !dwarf_hasattr(&die, DW_AT_stmt_list);
	line_table_read(&unit->lines, &programs);
}

static bool has_symbol(Dwarf_Die *function, const struct aliases *aliases)
{
	char name[NAME_SIZE];

	return aliases_find_function(aliases, function, name);
}

/*
 * The symbols settle which function is really there. gold gives a discarded function its offset
 * in the discarded section, which may be the address of live code.
 */
static void find_function(struct dwarf_place *place, uint64_t elf_vaddr,
			  const struct aliases *aliases)
{
	const struct dwarf_unit *unit = place->unit;
	const struct die_range *range = nearest_range(&unit->functions, aliases->range.start);

	if (!aliases->count || !range || range->start != aliases->range.start ||
	    (elf_vaddr >= range->end && !rival_of(&unit->functions, range)))
		range = nearest_range(&unit->functions, elf_vaddr);

	bool is_contested = range && rival_of(&unit->functions, range);
	for (int i = 0; range && i < MAX_RIVALS; i++, range = rival_of(&unit->functions, range)) {
		Dwarf_Die die;

		if (elf_vaddr >= range->end || !dwarf_offdie(unit->dwarf, range->die, &die))
			continue;

		bool is_sure = !is_contested || has_symbol(&die, aliases);
		if (is_sure || !place->has_function)
			place->function = die;
		place->has_function = true;
		if (is_sure)
			return;
	}
}

bool dwarf_units_find(struct dwarf_units *units, uint64_t elf_vaddr, const struct aliases *aliases,
		      struct dwarf_place *out)
{
	const struct die_range *range = nearest_range(&units->index, elf_vaddr);
	Dwarf_Die die;

	if (!range || elf_vaddr >= range->end || !dwarf_offdie(units->main.dwarf, range->die, &die))
		return false;
	if (die.addr != units->current.die.addr)
		enter_unit(units, die);

	*out = (struct dwarf_place){ .unit = &units->current };
	find_function(out, elf_vaddr, aliases);
	return true;
}

bool dwarf_units_lack_split_unit(struct dwarf_units *units)
{
	Dwarf_CU *unit = NULL;
	Dwarf_Die die, root;

	units->current.die.addr = NULL; /* Its split half is about to be closed. */
	while (dwarf_get_units(units->main.dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0)
		if (split_dwarf_file_name(&die) && !split_dwarf_find(&units->split, &die, &root))
			return true;
	return false;
}

int dwarf_units_init(struct dwarf_units *units, const struct binary *binary,
		     struct elf_file *holder, bool lines)
{
	int rc = dwarf_image_init(&units->main, holder, lines);

	if (rc < 0)
		return rc;
	if (binary->debug.shared &&
	    dwarf_image_init(&units->shared, binary->debug.shared, lines) == 0)
		dwarf_setalt(units->main.dwarf, units->shared.dwarf);
	units->split = (struct split_dwarf){ .binary = binary, .holder = holder };

	SCOPED(aranges)
	struct aranges aranges = aranges_of(dwarf_image_section(&units->main, DWARF_ARANGES));

	/* In DWARF 4, libdw takes a skeleton that has inlined calls of its own for a split unit. */
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;
	uint8_t type;
	for (size_t count = 0;; count++) {
		if (count % UNITS_PER_MEMORY_CHECK == 0 && !heap_has_room()) {
			units->index.ranges.count = 0;
			return -ENOMEM;
		}
		if (dwarf_get_units(units->main.dwarf, unit, &unit, NULL, &type, &die, NULL) != 0)
			break;
		if (type == DW_UT_compile || type == DW_UT_skeleton || type == DW_UT_split_compile)
			index_unit(&units->index, &die, &aranges);
	}
	vector_sort(&units->index.ranges, compare_ranges);
	return 0;
}

void dwarf_units_deinit(struct dwarf_units *units)
{
	split_dwarf_deinit(&units->split);
	dwarf_image_deinit(&units->main);
	dwarf_image_deinit(&units->shared);
	vector_deinit(&units->index.ranges);
	vector_deinit(&units->current.functions.ranges);
	vector_deinit(&units->current.codeless_functions);
	line_table_deinit(&units->current.lines);
}

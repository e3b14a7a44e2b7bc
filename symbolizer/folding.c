#include "symbolizer/folding.h"

/*
 * GCC's -fipa-icf keeps a folded function's symbol and its entry, which then has no address. A
 * true alias has no entry. One that is public and inline is a header's, and has its code elsewhere.
 */
static bool was_folded_by_compiler(const struct dwarf_place *place, const struct aliases *aliases)
{
	const struct dwarf_unit *unit = place->unit;
	Dwarf_Die kept = place->function, other;
	char name[NAME_SIZE];

	if (!place->has_function)
		return false;

	const char *kept_name = die_text(&kept, DW_AT_name) ?: "";
	for (size_t i = 0; i < unit->codeless_functions.count; i++) {
		if (!dwarf_offdie(unit->dwarf, unit->codeless_functions.items[i], &other) ||
		    (dwarf_hasattr(&other, DW_AT_inline) && dwarf_hasattr(&other, DW_AT_external)))
			continue;

		const char *other_name = die_text(&other, DW_AT_name);
		if (other_name && strcmp(other_name, kept_name) != 0 &&
		    aliases_find_function(aliases, &other, name))
			return true;
	}
	return false;
}

static void read_repeats(struct folding *folding, const struct dwarf_units *units)
{
	SCOPED(dwarf_image) struct dwarf_image own = { 0 };
	const struct dwarf_image *image = &units->main;

	folding->has_read_repeats = true;
	if (!image->layout.of[DWARF_LINE].size &&
	    dwarf_image_load(&own, units->split.holder, 1 << DWARF_LINE, "") == 0)
		image = &own;
	repeats_read(&folding->repeats, dwarf_image_section(image, DWARF_LINE));
}

/*
 * A linker may drop a folded function's symbol, its entry or both. But lld, gold and mold all keep
 * its lines at the shared address, for breakpoints. Copies of one inline function can be repeated
 * there too; those have the same name and line.
 */
static bool was_folded_by_linker(struct folding *folding, const struct dwarf_units *units,
				 uint64_t elf_vaddr, bool names_differ)
{
	if (!folding->has_read_repeats)
		read_repeats(folding, units);

	const struct repeated_code *code = repeats_find(&folding->repeats, elf_vaddr);
	return code && (names_differ || code->lines_differ);
}

static bool judge(struct folding *folding, const struct dwarf_units *units,
		  const struct dwarf_place *place, const struct aliases *aliases)
{
	bool names_differ = aliases_differ_in_name(aliases);

	if (names_differ &&
	    (aliases_show_folding(aliases) || was_folded_by_compiler(place, aliases)))
		return true;
	return was_folded_by_linker(folding, units, aliases->range.start, names_differ);
}

bool folding_is_shared(struct folding *folding, const struct dwarf_units *units,
		       const struct dwarf_place *place, const struct aliases *aliases)
{
	if (!aliases->count)
		return false;
	if (aliases->range.start != folding->last_start) {
		folding->last_start = aliases->range.start;
		folding->last_is_shared = judge(folding, units, place, aliases);
	}
	return folding->last_is_shared;
}

void folding_deinit(struct folding *folding)
{
	vector_deinit(&folding->repeats.list);
}

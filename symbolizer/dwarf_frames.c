#include "symbolizer/dwarf_frames.h"

#include <stdio.h>

/*
 * Moves to the call that is inlined in `scope` and holds the address. A block may hold the address
 * and yet not the call: with link-time optimization, GCC writes nested blocks side by side.
 */
static bool enter_inlined_call(const struct dwarf_unit *unit, Dwarf_Die *scope, uint64_t elf_vaddr)
{
	struct die_walk walk;

	for (Dwarf_Die *die = die_walk_begin(&walk, scope); die;) {
		int tag = dwarf_tag(die);
		bool holds = (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
			     dwarf_unit_holds(unit, die, elf_vaddr);

		if (holds && tag == DW_TAG_inlined_subroutine) {
			*scope = *die;
			return true;
		}
		die = die_walk_on(&walk, holds);
	}
	return false;
}

void dwarf_frames_name(Dwarf_Die *function, char out[NAME_SIZE])
{
	const char *symbol = die_symbol(function), *name = die_text(function, DW_AT_name);

	/* Only a mangled symbol says more than the name. In C it is an internal alias. */
	if (symbol && (!name || symbol_is_mangled(symbol)))
		demangle(symbol, out);
	else
		snprintf(out, NAME_SIZE, "%s", name ? name : "[inlined]");
}

static const char *file_of_index(Dwarf_Die *unit, uint64_t index)
{
	Dwarf_Files *files;

	return dwarf_getsrcfiles(unit, &files, NULL) == 0 ?
		       dwarf_filesrc(files, index, NULL, NULL) :
		       NULL;
}

/* The index is into the files of the unit that has the attribute, or of that unit's skeleton. */
static const char *file_of_attribute(struct dwarf_unit *unit, Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Die owner = unit->die;
	Dwarf_Word index;

	if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &index) != 0 ||
	    (!unit->is_split &&
	     !dwarf_cu_die(attribute.cu, &owner, NULL, NULL, NULL, NULL, NULL, NULL)))
		return NULL;
	return file_of_index(&owner, index);
}

/*
 * Folded code has a row for each function that it came from, and nothing says which is whose.
 * This takes the one in the function's file that follows its first line most closely.
 */
static const struct line_row *choose_row(struct dwarf_unit *unit, Dwarf_Die *function,
					 const struct line_row *rows, size_t count)
{
	const char *own_file = file_of_attribute(unit, function, DW_AT_decl_file);
	uint32_t start_line = die_number(function, DW_AT_decl_line);
	const struct line_row *best = rows;
	uint64_t least = UINT64_MAX;

	for (const struct line_row *row = rows; row < rows + count; row++) {
		const char *file = file_of_index(&unit->die, row->file);
		bool is_elsewhere = !file || !own_file || strcmp(file, own_file) != 0;
		/* Line 0 means none, which is better than one before the function. */
		uint32_t lines_after = row->line ? row->line - start_line : INT32_MAX;
		uint64_t distance = (uint64_t)(is_elsewhere && row->line) << 32 | lines_after;

		if (distance < least) {
			least = distance;
			best = row;
		}
	}
	return best;
}

/* `function` is the innermost at the address, or NULL. */
static void read_line(struct dwarf_unit *unit, Dwarf_Die *function, uint64_t elf_vaddr,
		      struct source_frame *frame)
{
	struct line_row rows[MAX_FOLDED_ROWS];
	size_t count = line_table_find(&unit->lines, elf_vaddr, rows);
	if (!count)
		return;

	const struct line_row *row =
		count > 1 && function ? choose_row(unit, function, rows, count) : rows;
	frame->file = file_of_index(&unit->die, row->file);
	frame->line = frame->file ? row->line : 0;
}

/* libdw puts the compiler's directory only before the files that lie directly in it. */
static void complete_paths(Dwarf_Die *unit, struct source_frames *out, source_paths paths)
{
	const char *directory = die_text(unit, DW_AT_comp_dir);
	size_t length = directory ? strlen(directory) : 0;

	for (size_t i = 0; length && i < out->count; i++) {
		const char *file = out->frames[i].file;

		if (!file || file[0] == '/' ||
		    (strncmp(file, directory, length) == 0 && file[length] == '/'))
			continue;
		if (snprintf(paths[i], PATH_MAX, "%s/%s", directory, file) < PATH_MAX)
			out->frames[i].file = paths[i];
	}
}

/* Leaves `scope` at the innermost function. Returns false if there was no room for that. */
static bool add_inlined_calls(struct dwarf_unit *unit, Dwarf_Die *scope, uint64_t elf_vaddr,
			      bool lines, struct source_frames *out)
{
	for (struct source_frame *frame = &out->frames[0];;) {
		frame->start_line = lines ? die_number(scope, DW_AT_decl_line) : 0;
		if (!enter_inlined_call(unit, scope, elf_vaddr))
			return true;
		frame->file = lines ? file_of_attribute(unit, scope, DW_AT_call_file) : NULL;
		frame->line = frame->file ? die_number(scope, DW_AT_call_line) : 0;
		if (out->count == MAX_SOURCE_FRAMES)
			return false;
		frame = source_frames_add(out);
		dwarf_frames_name(scope, frame->function);
	}
}

void dwarf_frames_find(const struct dwarf_place *place, uint64_t elf_vaddr, bool lines,
		       struct source_frames *out, source_paths paths)
{
	Dwarf_Die scope = place->function;

	if (!place->has_function)
		read_line(place->unit, NULL, elf_vaddr, &out->frames[0]);
	else if (add_inlined_calls(place->unit, &scope, elf_vaddr, lines, out))
		read_line(place->unit, &scope, elf_vaddr, &out->frames[out->count - 1]);
	complete_paths(&place->unit->die, out, paths);
}

#include "symbolizer/aliases.h"

#include <stdio.h>

#include "base/prefix.h"
#include "base/scoped.h"
#include "symbolizer/die.h"

#define SHARED_MARK " [shared]"

enum {
	MAX_ORIGIN_HOPS = 4
};

struct aliases aliases_at(const struct symbol_table *table, uint64_t elf_vaddr)
{
	size_t end = symbol_table_count_up_to(table, elf_vaddr);
	if (!end)
		return (struct aliases){ 0 };

	uint64_t start = symbol_table_range(table, end - 1).start;
	size_t first = start ? symbol_table_count_up_to(table, start - 1) : 0;
	struct code_range range = symbol_table_range(table, first);
	return (struct aliases){ table, first, elf_vaddr < range.end ? end - first : 0, range };
}

/* An unreadable one is empty. */
static const char *read_symbol(const struct aliases *aliases, size_t index, char out[SYMBOL_SIZE])
{
	symbol_table_name(aliases->table, aliases->first + index, out);
	return out;
}

void aliases_name(const struct aliases *aliases, size_t index, char out[NAME_SIZE])
{
	char symbol[SYMBOL_SIZE];

	demangle(read_symbol(aliases, index, symbol), out);
}

bool aliases_differ_in_name(const struct aliases *aliases)
{
	char first[NAME_SIZE], other[NAME_SIZE];

	if (aliases->count < 2)
		return false;
	aliases_name(aliases, 0, first);
	for (size_t i = 1; i < aliases->count; i++) {
		aliases_name(aliases, i, other);
		if (strcmp(first, other) != 0)
			return true;
	}
	return false;
}

/*
 * A function of C++, Rust or D is seldom given a second name on purpose. Allocators do that for
 * `operator new`, but then a name from C is among them; libraries do it for an older version of a
 * symbol, which then has an '@'.
 */
bool aliases_show_folding(const struct aliases *aliases)
{
	char symbol[SYMBOL_SIZE];

	for (size_t i = 0; aliases->count > 1 && i < aliases->count; i++)
		if (!symbol_is_mangled(read_symbol(aliases, i, symbol)) || strchr(symbol, '@'))
			return false;
	return aliases_differ_in_name(aliases);
}

/* A part or a copy that the compiler made has a suffix, such as ".cold". */
static bool is_symbol_or_part(const char *symbol, const char *whole)
{
	const char *rest = after_prefix(symbol, whole);

	return rest && (!rest[0] || rest[0] == '.');
}

/* GCC's DWARF has no symbol for a C++ function that is private to its file. */
static bool is_mangling_of(const char *symbol, const char *name)
{
	char identifier[NAME_SIZE];
	int length = (int)strcspn(name, "<");

	snprintf(identifier, sizeof(identifier), "%d%.*s", length, length, name);
	return symbol_is_mangled(symbol) && strstr(symbol, identifier);
}

static bool belongs(const char *symbol, const char *dwarf_symbol, const char *dwarf_name)
{
	if (dwarf_symbol)
		return is_symbol_or_part(symbol, dwarf_symbol);
	return dwarf_name &&
	       (is_symbol_or_part(symbol, dwarf_name) || is_mangling_of(symbol, dwarf_name));
}

/* The class or namespace that declares the function, or NULL. This searches the whole unit. */
static const char *find_scope_name(Dwarf_Die *function)
{
	Dwarf_Attribute origin;
	Dwarf_Die declaration = *function;
	SCOPED(heap) Dwarf_Die *scopes = NULL;

	/* The entry that has the name itself is the declaration. */
	for (int hops = 0; hops < MAX_ORIGIN_HOPS && !dwarf_hasattr(&declaration, DW_AT_name);
	     hops++)
		dwarf_formref_die(dwarf_attr(&declaration, DW_AT_abstract_origin, &origin) ?:
					  dwarf_attr(&declaration, DW_AT_specification, &origin),
				  &declaration);
	return dwarf_getscopes_die(&declaration, &scopes) > 2 ? dwarf_diename(&scopes[1]) : NULL;
}

bool aliases_find_function(const struct aliases *aliases, Dwarf_Die *function, char out[NAME_SIZE])
{
	const char *dwarf_symbol = die_symbol(function), *scope = NULL;
	const char *dwarf_name = die_text(function, DW_AT_name);
	char symbol[SYMBOL_SIZE];
	size_t found = 0;

	for (size_t i = 0; i < aliases->count; i++) {
		if (!belongs(read_symbol(aliases, i, symbol), dwarf_symbol, dwarf_name))
			continue;
		/* Methods of one name in several classes are told apart by the class. */
		if (++found == 2 && !dwarf_symbol)
			scope = find_scope_name(function);
		if (found == 1 || (scope && is_mangling_of(symbol, scope)))
			demangle(symbol, out);
	}
	return found;
}

void name_mark_shared(char name[NAME_SIZE])
{
	name_append(name, SHARED_MARK);
}

bool name_is_marked_shared(const char *name)
{
	const char *mark = strrchr(name, ' ');

	return mark && strcmp(mark, SHARED_MARK) == 0;
}

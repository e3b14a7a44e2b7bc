#include "symbolizer/aliases.h"

#include <stdio.h>

#include "base/prefix.h"

#define SHARED_MARK " [shared]"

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
 * Only assembly gives a function of C++, Rust or D a second name. Allocators do that for `operator
 * new`, but then a name from C is among them.
 */
bool aliases_show_folding(const struct aliases *aliases)
{
	char symbol[SYMBOL_SIZE];

	for (size_t i = 0; aliases->count > 1 && i < aliases->count; i++)
		if (!symbol_is_mangled(read_symbol(aliases, i, symbol)))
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

bool aliases_find_function(const struct aliases *aliases, const char *dwarf_symbol,
			   const char *dwarf_name, char out[NAME_SIZE])
{
	char symbol[SYMBOL_SIZE], name[NAME_SIZE];
	bool is_found = false;

	for (size_t i = 0; i < aliases->count; i++) {
		if (!belongs(read_symbol(aliases, i, symbol), dwarf_symbol, dwarf_name))
			continue;
		demangle(symbol, name);
		if (is_found && strcmp(name, out) != 0)
			return false;
		memcpy(out, name, strlen(name) + 1);
		is_found = true;
	}
	return is_found;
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

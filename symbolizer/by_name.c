#include "symbolizer/by_name.h"

#include <ctype.h>
#include <string.h>

#include "binary/go_table.h"

struct search {
	struct symbolizer *symbolizer;
	const char *name;
	/* Its first identifier. Mangling keeps most, which spares demangling every symbol. */
	char identifier[NAME_SIZE];
	enum cold_parts cold_parts;
	struct code_range *found;
	size_t count;
	size_t limit;
};

static void take_identifier(struct search *search)
{
	const char *start = search->name;
	size_t length = 0;

	if (strncmp(start, "std::", strlen("std::")) == 0 ||
	    strncmp(start, "operator", strlen("operator")) == 0)
		return;
	while (length < NAME_SIZE - 1 &&
	       (isalnum((unsigned char)start[length]) || start[length] == '_'))
		length++;
	memcpy(search->identifier, start, length);
}

static bool matches(const struct search *search, char symbol[SYMBOL_SIZE])
{
	char name[NAME_SIZE];

	symbol[strcspn(symbol, "@")] = '\0';
	if (strcmp(symbol, search->name) == 0)
		return true;
	if ((symbol[0] != '_' && !name_may_be_ada(symbol)) || !strstr(symbol, search->identifier))
		return false;
	if (search->cold_parts == WITHOUT_COLD_PARTS && strstr(symbol, ".cold"))
		return false;
	demangle(symbol, name);
	symbolizer_demangle_ada(search->symbolizer, name);
	return strcmp(name, search->name) == 0;
}

static void add_range(struct search *search, struct code_range range)
{
	for (size_t i = 0; i < search->count; i++)
		if (search->found[i].start == range.start)
			return;
	if (search->count < search->limit)
		search->found[search->count++] = range;
}

static void search_go(struct search *search, const struct go_table *table)
{
	struct code_range range;

	for (size_t i = 0; go_table_range(table, i, &range); i++) {
		struct go_function function;
		char name[NAME_SIZE];

		if (go_table_find(table, range.start, &function) &&
		    go_table_name(table, &function, name, sizeof(name)) &&
		    strcmp(name, search->name) == 0)
			add_range(search, range);
	}
}

static void search_symbols(struct search *search, const struct symbol_table *table)
{
	for (size_t i = 0; i < symbol_table_count(table) && search->count < search->limit; i++) {
		char symbol[SYMBOL_SIZE];

		if (symbol_table_name(table, i, symbol) && matches(search, symbol))
			add_range(search, symbol_table_range(table, i));
	}
}

size_t functions_by_name(const struct binary *binary, struct symbolizer *symbolizer,
			 const char *name, enum cold_parts cold_parts, struct code_range *out,
			 size_t limit)
{
	struct search search = { .symbolizer = symbolizer,
				 .name = name,
				 .cold_parts = cold_parts,
				 .found = out,
				 .limit = limit };
	struct symbol_tables symbols = symbolizer_tables(symbolizer);

	take_identifier(&search);
	search_symbols(&search, symbols.tables[0]);
	search_symbols(&search, symbols.tables[1]);
	search_go(&search, binary->go);
	return search.count;
}

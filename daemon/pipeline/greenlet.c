#include "daemon/pipeline/greenlet.h"

#include <fnmatch.h>

static bool is_first_function(const char *symbol)
{
	/* From release 2.0, which is in C++; and before it. */
	return fnmatch("_ZN8greenlet*inner_bootstrapE*", symbol, 0) == 0 ||
	       fnmatch("g_initialstub*", symbol, 0) == 0;
}

static bool find_first_function(const struct symbol_table *symbols, struct code_range *out)
{
	char symbol[SYMBOL_SIZE];

	for (size_t i = 0; symbols && i < symbol_table_count(symbols); i++) {
		if (symbol_table_name(symbols, i, symbol) && is_first_function(symbol) &&
		    !strstr(symbol, ".cold")) {
			*out = symbol_table_range(symbols, i);
			return true;
		}
	}
	return false;
}

void greenlet_mark_first_frame(struct image *image)
{
	const char *name = basename(image->path);

	if (!image->table || fnmatch("?(_)greenlet.*so*", name, FNM_EXTMATCH) != 0)
		return;

	image->is_greenlet = true;
	struct symbol_tables symbols = symbolizer_tables(image->symbolizer);
	struct code_range first;
	if (find_first_function(symbols.tables[0], &first) ||
	    find_first_function(symbols.tables[1], &first))
		unwind_table_end_stacks_in(image->table, first, RULE_OUTERMOST);
	else /* An old release, stripped: any of its functions may be the one. */
		unwind_table_end_stacks_in(image->table, (struct code_range){ 0, UINT64_MAX },
					   RULE_SWITCHING);
}

bool greenlet_is_switching(const char *function)
{
	return strstr(function, "g_switchstack") || strstr(function, "slp_") ||
	       strstr(function, "PythonState");
}

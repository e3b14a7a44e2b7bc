#include "symbolizer/symbolizer.h"

#include <string.h>

#include "binary/compressed.h"
#include "binary/frame_section.h"
#include "binary/go_table.h"
#include "binary/section_search.h"
#include "symbolizer/plt.h"

struct symbolizer {
	struct binary *binary;
	bool loaded;
	enum symbol_source source;
	struct symbol_table *main_table;
	/* MiniDebugInfo holds only what the dynamic table lacks. */
	struct elf_file *mini_file;
	struct symbol_table *mini_table;
	bool gnat_was_sought;
	bool uses_gnat;
};

static void load_tables(struct symbolizer *symbolizer)
{
	struct binary *binary = symbolizer->binary;

	symbolizer->loaded = true;
	if (binary->debug.main)
		symbolizer->main_table = symbol_table_open_full(binary->debug.main);
	symbolizer->source = symbolizer->main_table ? SYMBOLS_DEBUG_FILE : SYMBOLS_FULL;
	if (!symbolizer->main_table)
		symbolizer->main_table = symbol_table_open_full(binary->file);
	if (symbolizer->main_table)
		return;

	symbolizer->main_table = symbol_table_open_dynamic(binary->file);
	symbolizer->mini_file = mini_debug_info_open(binary->file);
	if (symbolizer->mini_file)
		symbolizer->mini_table = symbol_table_open_full(symbolizer->mini_file);
	symbolizer->source = symbolizer->main_table ? SYMBOLS_DYNAMIC : SYMBOLS_NONE;
	if (symbolizer->mini_table)
		symbolizer->source = SYMBOLS_MINI_DEBUG_INFO;
}

struct symbol_tables symbolizer_tables(struct symbolizer *symbolizer)
{
	if (!symbolizer->loaded)
		load_tables(symbolizer);
	return (struct symbol_tables){ symbolizer->source,
				       { symbolizer->main_table, symbolizer->mini_table } };
}

static bool has_gnat_symbol(const struct elf_file *file, const char *section)
{
	static const struct byte_pattern prefix = BYTE_PATTERN("\0__gnat_");

	return file && section_search(file, section, &prefix, 1) == PRESENCE_FOUND;
}

void symbolizer_demangle_ada(struct symbolizer *symbolizer, char name[NAME_SIZE])
{
	const struct binary *binary = symbolizer->binary;

	if (!name_may_be_ada(name))
		return;
	if (!symbolizer->gnat_was_sought)
		symbolizer->uses_gnat = has_gnat_symbol(binary->file, ".dynstr") ||
					has_gnat_symbol(binary->file, ".strtab") ||
					has_gnat_symbol(binary->debug.main, ".strtab");
	symbolizer->gnat_was_sought = true;
	if (symbolizer->uses_gnat)
		demangle_ada(name);
}

static bool find_symbol(struct symbolizer *symbolizer, uint64_t elf_vaddr, char name[NAME_SIZE])
{
	uint64_t last_start = frame_section_last_start(symbolizer->binary->eh_frame, elf_vaddr);
	char symbol[SYMBOL_SIZE];

	if (!symbolizer->loaded)
		load_tables(symbolizer);
	if (!symbol_table_find(symbolizer->mini_table, elf_vaddr, last_start, symbol) &&
	    !symbol_table_find(symbolizer->main_table, elf_vaddr, last_start, symbol))
		return false;
	demangle(symbol, name);
	symbolizer_demangle_ada(symbolizer, name);
	return true;
}

static bool find_stub(struct symbolizer *symbolizer, uint64_t elf_vaddr, char name[NAME_SIZE])
{
	struct elf_file *file = symbolizer->binary->file;
	struct plt_target target;

	if (!plt_find_target(file, elf_vaddr, &target) || !elf_file_is_unchanged(file))
		return false;
	if (!target.resolver)
		demangle(target.symbol, name);
	else if (!find_symbol(symbolizer, target.resolver, name))
		return false;

	symbolizer_demangle_ada(symbolizer, name);
	name_append(name, "@plt");
	return true;
}

struct aliases symbolizer_aliases(struct symbolizer *symbolizer, uint64_t elf_vaddr)
{
	struct symbol_tables symbols = symbolizer_tables(symbolizer);
	struct aliases aliases = aliases_at(symbols.tables[1], elf_vaddr);

	return aliases.count ? aliases : aliases_at(symbols.tables[0], elf_vaddr);
}

bool symbolizer_shared_function(struct symbolizer *symbolizer, uint64_t elf_vaddr,
				char name[NAME_SIZE])
{
	if (!find_symbol(symbolizer, elf_vaddr, name))
		return false;
	name_mark_shared(name);
	return true;
}

bool symbolizer_function(struct symbolizer *symbolizer, uint64_t elf_vaddr, char name[NAME_SIZE])
{
	struct binary *binary = symbolizer->binary;
	struct go_function function;

	/* Go's table comes first, so that a program has the same names stripped or not. */
	if (go_table_find(binary->go, elf_vaddr, &function) && function.sp_program &&
	    go_table_name(binary->go, &function, name, NAME_SIZE))
		return elf_file_is_unchanged(binary->file);
	if (find_stub(symbolizer, elf_vaddr, name))
		return true;

	struct aliases aliases = symbolizer_aliases(symbolizer, elf_vaddr);
	return aliases_show_folding(&aliases) ?
		       symbolizer_shared_function(symbolizer, elf_vaddr, name) :
		       find_symbol(symbolizer, elf_vaddr, name);
}

uint64_t symbolizer_function_key(const struct symbolizer *symbolizer, uint64_t elf_vaddr)
{
	if (symbolizer->binary->go || symbolizer->mini_table)
		return 0;
	return symbol_table_plain_start(symbolizer->main_table, elf_vaddr);
}

struct symbolizer *symbolizer_new(struct binary *binary)
{
	struct symbolizer *symbolizer = calloc(1, sizeof(*symbolizer));

	if (symbolizer)
		symbolizer->binary = binary;
	return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	symbol_table_free(symbolizer->main_table);
	symbol_table_free(symbolizer->mini_table);
	elf_file_free(symbolizer->mini_file);
	free(symbolizer);
}

size_t symbolizer_memory(const struct symbolizer *symbolizer)
{
	return symbol_table_memory(symbolizer->main_table) +
	       symbol_table_memory(symbolizer->mini_table) +
	       (symbolizer->mini_file ? symbolizer->mini_file->status.st_size : 0);
}

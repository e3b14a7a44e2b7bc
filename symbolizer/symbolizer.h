/* The names of one binary's functions, from whichever of its tables has them. */
#pragma once

#include "binary/binary.h"
#include "symbolizer/aliases.h"

struct symbolizer;

/* Borrows the binary; tables are read on first use. Returns NULL when memory runs out. */
struct symbolizer *symbolizer_new(struct binary *binary);
void symbolizer_free(struct symbolizer *symbolizer);
DEFINE_SCOPED(symbolizer, struct symbolizer, symbolizer_free)

/* Returns false if no symbol covers the address. Marks code that the symbols show to be shared. */
bool symbolizer_function(struct symbolizer *symbolizer, uint64_t elf_vaddr, char name[NAME_SIZE]);
/* The same, for code that is known to be shared. */
bool symbolizer_shared_function(struct symbolizer *symbolizer, uint64_t elf_vaddr,
				char name[NAME_SIZE]);
struct aliases symbolizer_aliases(struct symbolizer *symbolizer, uint64_t elf_vaddr);
/* Demangles a name as Ada's, if it could be one and the binary uses GNAT's runtime. */
void symbolizer_demangle_ada(struct symbolizer *symbolizer, char name[NAME_SIZE]);
/* Addresses with the same result have the same name, unless it is 0. This reads no name. */
uint64_t symbolizer_function_key(const struct symbolizer *symbolizer, uint64_t elf_vaddr);

enum symbol_source {
	SYMBOLS_NONE,
	SYMBOLS_DYNAMIC,
	SYMBOLS_MINI_DEBUG_INFO,
	SYMBOLS_FULL,
	SYMBOLS_DEBUG_FILE,
};

struct symbol_tables {
	enum symbol_source source;
	const struct symbol_table *tables[2]; /* Either may be NULL. */
};

struct symbol_tables symbolizer_tables(struct symbolizer *symbolizer);
size_t symbolizer_memory(const struct symbolizer *symbolizer);

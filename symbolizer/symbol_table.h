/* The functions of one ELF symbol table, sorted by address. Their names stay in the file. */
#pragma once

#include "binary/elf_file.h"

enum {
	SYMBOL_SIZE = 4096
};

struct symbol_table;

/* Both borrow the file, and return NULL if it has no such table, or no function in it. */
struct symbol_table *symbol_table_open_full(struct elf_file *file);
struct symbol_table *symbol_table_open_dynamic(struct elf_file *file);
void symbol_table_free(struct symbol_table *table);

/*
 * Finds the symbol that covers the address; of aliases, the most public one. A symbol with no
 * size reaches to the next symbol, unless it starts before `last_function_start`. Takes a NULL
 * table as an empty one.
 */
bool symbol_table_find(const struct symbol_table *table, uint64_t elf_vaddr,
		       uint64_t last_function_start, char symbol[SYMBOL_SIZE]);
/* Returns the start of the nearest symbol if it and all its aliases cover the address; else 0. */
uint64_t symbol_table_plain_start(const struct symbol_table *table, uint64_t elf_vaddr);

/* The symbols in order of address, aliases included. One with no size reaches to the next. */
size_t symbol_table_count(const struct symbol_table *table);
/* How many start at or below the address, which is also the index of the next one. */
size_t symbol_table_count_up_to(const struct symbol_table *table, uint64_t elf_vaddr);
struct code_range symbol_table_range(const struct symbol_table *table, size_t index);
/* Of aliases, those with a size come first. */
bool symbol_table_is_sized(const struct symbol_table *table, size_t index);
bool symbol_table_name(const struct symbol_table *table, size_t index, char symbol[SYMBOL_SIZE]);

size_t symbol_table_memory(const struct symbol_table *table);

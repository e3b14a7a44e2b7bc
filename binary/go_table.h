/*
 * Go's own table of functions, .gopclntab, as Go 1.18 and later write it. It survives stripping.
 *
 * Only the index is kept in memory.
 */
#pragma once

#include "binary/elf_file.h"

struct go_table;

struct go_function {
	uint64_t start;
	bool writes_sp; /* It may switch stacks, and its frame sizes then mean nothing. */
	uint32_t name_offset;
	uint32_t sp_program;
	uint32_t file_program;
	uint32_t line_program;
	uint32_t unit_offset;
	uint32_t start_line; /* Zero before Go 1.20. */
	/*
	 * Where the function's two arrays begin in the file. The first locates `program_count` more
	 * programs, and the second `data_count` pieces of extra data.
	 */
	uint64_t arrays;
	uint32_t program_count;
	uint8_t data_count;
};

struct go_inlined_call {
	uint32_t name_offset;
	uint32_t start_line; /* Of the function that is called. Zero before Go 1.20. */
	uint64_t call_site; /* An address whose file, line and inlined call are the caller's. */
};

/* Borrows the file. Returns NULL if there is no usable table. */
struct go_table *go_table_open(const struct elf_file *file);
void go_table_free(struct go_table *table);

/* These two take a NULL table as an empty one. */
bool go_table_find(const struct go_table *table, uint64_t elf_vaddr, struct go_function *out);
size_t go_table_memory(const struct go_table *table);

/* The functions in order of address. Returns false past the last, and for a NULL table. */
bool go_table_range(const struct go_table *table, size_t index, struct code_range *out);

bool go_table_name(const struct go_table *table, const struct go_function *function, char *out,
		   size_t size);
/* How far SP is below its value at the function's entry. */
bool go_table_frame_size(const struct go_table *table, const struct go_function *function,
			 uint64_t elf_vaddr, int32_t *out);
/* Returns the line, or 0 if it is unknown. */
uint32_t go_table_line(const struct go_table *table, const struct go_function *function,
		       uint64_t elf_vaddr, char *file_name, size_t size);

/* Searches for the address that go_table_inlined_call needs. Returns 0 if there is none. */
uint64_t go_table_find_data_base(const struct go_table *table);
/* Finds the innermost call that is inlined at the address. */
bool go_table_inlined_call(const struct go_table *table, uint64_t data_base,
			   const struct go_function *function, uint64_t elf_vaddr,
			   struct go_inlined_call *out);
bool go_table_inlined_name(const struct go_table *table, const struct go_inlined_call *call,
			   char *out, size_t size);

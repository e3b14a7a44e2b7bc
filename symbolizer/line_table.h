/*
 * The rows of DWARF's line programs, a sequence at a time.
 *
 * libdw sorts all rows of a unit into one list. That mixes up the sequences which overlap: those
 * of functions that a linker has discarded or folded, and those of the live code.
 */
#pragma once

#include "base/cursor.h"
#include "base/vector.h"

enum {
	MAX_FOLDED_ROWS = 64
};

struct line_row {
	uint64_t address;
	uint32_t file; /* An index into the unit's files. */
	uint32_t line;
};

/* The rows of one run of code, usually one section of an object file. */
struct line_sequence {
	uint64_t start;
	uint64_t end;
	uint32_t first_row;
	uint32_t row_count;
};

/* One unit's. A zeroed table is empty. */
struct line_table {
	VECTOR(struct line_sequence) sequences;
	VECTOR(struct line_row) rows;
};

/* Code that several sequences describe. */
struct repeated_code {
	uint64_t start;
	uint64_t end;
	uint32_t first_line;
	bool lines_differ; /* They do not all begin on that line. */
};

struct repeats {
	VECTOR(struct repeated_code) list;
};

/*
 * A linker gives the code that it discards the address 0, 1, -1 or -2, and keeps its DWARF. The
 * last two have 32 bits in a 32-bit file.
 */
static inline bool is_tombstone(uint64_t address)
{
	return address <= 1 || address >= UINT64_MAX - 1 || address == UINT32_MAX ||
	       address == UINT32_MAX - 1;
}

/* Replaces the rows with those of the program at the cursor, and moves the cursor past it. */
void line_table_read(struct line_table *table, struct cursor *section);
void line_table_deinit(struct line_table *table);
#define line_table_release line_table_deinit /* For SCOPED(line_table). */

/* Gives the address's row in each sequence that has it, in the file's order. Returns how many. */
size_t line_table_find(const struct line_table *table, uint64_t elf_vaddr,
		       struct line_row out[MAX_FOLDED_ROWS]);

/* Reads every program of .debug_line. */
void repeats_read(struct repeats *repeats, struct cursor section);
const struct repeated_code *repeats_find(const struct repeats *repeats, uint64_t elf_vaddr);

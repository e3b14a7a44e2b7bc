/* The tables that the loader uses, found as it finds them: they need no section headers. */
#pragma once

#include "base/cursor.h"
#include "binary/elf_file.h"

struct file_range {
	uint64_t offset;
	uint64_t size; /* Zero if the table is absent. */
};

struct dynamic_tables {
	struct file_range symbols;
	struct file_range strings;
	struct file_range plt_relocations;
	struct file_range other_relocations;
	uint64_t got_vaddr;
};

struct dynamic_tables dynamic_tables_find(const struct elf_file *file);

/* Reads the dynamic section, for dynamic_next. It is empty if there is none. */
struct blob dynamic_load(const struct elf_file *file);
/* Returns false at the end. */
bool dynamic_next(const struct elf_file *file, struct cursor *cur, uint64_t *tag, uint64_t *value);

/* A 32-bit file's relocations come in the 64-bit form, with no addend. */
bool relocation_read(const struct elf_file *file, struct file_range table, uint64_t index,
		     Elf64_Rela *out);
bool relocation_find(const struct elf_file *file, struct file_range table,
		     bool (*matches)(const Elf64_Rela *relocation, uint64_t wanted),
		     uint64_t wanted, Elf64_Rela *out);
/* Serves as `matches`. */
bool relocation_is_at(const Elf64_Rela *relocation, uint64_t elf_vaddr);

/*
 * Reads a pointer into the file itself, or gives 0. In a PIE, lld puts the value only in the
 * relocation. The pointer's place keeps what the object file had: zero, or an offset.
 */
uint64_t dynamic_pointer_at(const struct elf_file *file, uint64_t elf_vaddr);

/* Looks up a name that a 64-bit binary exports, by its hash table, which takes a few small reads.
 */
#pragma once

#include "binary/elf_file.h"

struct export
{
	uint64_t elf_vaddr; /* Zero if the binary does not define the name. */
	uint64_t size;
};

struct export export_find(const struct elf_file *file, const char *name);

/*
 * Where a binary's code was in its file, and how its unwind table divided that code, as far as a
 * debug file still tells. It has the binary's headers, but neither the code nor the table.
 */
#pragma once

#include "binary/elf_file.h"

/* False for a debug file. */
bool code_layout_has_code(const struct elf_file *file);

/* Like elf_file_code_vaddr, but `file` may be a debug file. The offset is one in the binary. */
bool code_layout_vaddr(const struct elf_file *file, uint64_t file_offset, uint64_t *elf_vaddr);

/* How many FDEs the binary has for code other than the linker's stubs. */
uint64_t code_layout_count_fdes(const struct elf_file *file);

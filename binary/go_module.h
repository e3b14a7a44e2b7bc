/* Go's moduledata: the runtime's list of where each part of a Go binary is. */
#pragma once

#include "binary/elf_file.h"

/* Places in it, counted in words. */
enum {
	GO_MODULE_NAMES = 1,
	GO_MODULE_TEXT = 22,
	/*
	 * The word that points at the functions' extra data moves with the release: it is word 38
	 * in Go 1.18, and word 40 in 1.20.
	 */
	GO_MODULE_FIRST_DATA_BASE = 38,
	GO_MODULE_LAST_DATA_BASE = 46,
};

/* Returns the address of the one that points to this table and its names, or 0. */
uint64_t go_module_find(const struct elf_file *file, uint64_t table_vaddr, uint64_t names_vaddr);

uint64_t go_module_pointer(const struct elf_file *file, uint64_t module_vaddr, unsigned place);

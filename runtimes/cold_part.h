/*
 * GCC moves the rare paths of a function into a part of their own, such as `f.cold`. In a stripped
 * binary that has no name, and yet a frame in it is a call of the function.
 */
#pragma once

#include "binary/elf_file.h"
#include "unwinders/table.h"

/* Returns where the function's cold part starts, or 0. GCC makes them only for x86. */
uint64_t cold_part_find(const struct elf_file *file, struct unwind_table *table,
			struct code_range function);

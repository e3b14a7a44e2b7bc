/* Which bytes of a file are code that ought to have unwind data. */
#pragma once

#include "commands/check/ranges.h"
#include "unwinders/arch.h"

bool code_is_stub(const struct elf_file *file, uint64_t elf_vaddr);
/* Returns the first address of the range that holds no filler, or its end. */
uint64_t code_skip_filler(const struct elf_file *file, struct code_range range);

/*
 * Leaves out the linker's stubs, the C runtime's start-up code and the filler between functions:
 * no flag gives them unwind data. `described` is what some table covers.
 */
struct ranges code_find(const struct elf_file *file, const struct ranges *described);

/* Of 32-bit Arm: the functions that this file's symbols mark as Thumb code. Takes NULL. */
void code_add_thumb(struct ranges *thumb, const struct elf_file *file);

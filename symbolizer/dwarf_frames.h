/* Turns an address's place in DWARF into frames. */
#pragma once

#include "symbolizer/dwarf_unit.h"
#include "symbolizer/source_frames.h"

/* `out` has one blank frame. This fills in all but that frame's name. */
void dwarf_frames_find(const struct dwarf_place *place, uint64_t elf_vaddr, bool lines,
		       struct source_frames *out, source_paths paths);

/* The name that DWARF has for a function or an inlined call. */
void dwarf_frames_name(Dwarf_Die *function, char out[NAME_SIZE]);

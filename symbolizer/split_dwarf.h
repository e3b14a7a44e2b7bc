/*
 * With -gsplit-dwarf, a binary keeps only a skeleton of each unit, with its addresses and lines.
 * The functions are in a .dwo file beside each object file, or in one .dwp package of them all.
 *
 * libdw would open those by path, which the worker cannot. So it is shown each split unit as a
 * file of its own, with just that unit's part of the binary's addresses and ranges.
 */
#pragma once

#include "binary/binary.h"
#include "symbolizer/dwarf_image.h"

/* To begin, set the first two fields and zero the rest. */
struct split_dwarf {
	const struct binary *binary;
	struct elf_file *holder; /* The file that has the skeletons. */

	bool package_was_sought;
	struct dwarf_image package;
	struct blob package_index;
	struct dwarf_image single; /* The holder's sections, and then those of the last .dwo. */
	size_t holder_bytes;
};

/* NULL unless the unit is a skeleton. */
const char *split_dwarf_file_name(Dwarf_Die *unit);
/*
 * Returns false if the unit is no skeleton, or its other half is missing or from another build.
 * The result is valid until the next call.
 */
bool split_dwarf_find(struct split_dwarf *split, Dwarf_Die *skeleton, Dwarf_Die *out);
void split_dwarf_deinit(struct split_dwarf *split);

/*
 * Hands libdw a copy of just the sections that lines and inlined calls need.
 *
 * Given the file itself, libdw would load every debug section whatever its size, could not
 * inflate zstd, and would open paths that the file names.
 */
#pragma once

#include <elfutils/libdw.h>

#include "binary/dynamic.h"

enum dwarf_section {
	DWARF_INFO,
	DWARF_ABBREV,
	DWARF_LINE,
	DWARF_LINE_STR,
	DWARF_STR,
	DWARF_STR_OFFSETS,
	DWARF_ADDR,
	DWARF_RANGES,
	DWARF_RNGLISTS,
	DWARF_ARANGES,
	DWARF_SECTION_COUNT,
};

/* Where each section is among an image's bytes. */
struct dwarf_layout {
	struct file_range of[DWARF_SECTION_COUNT];
};

/* A zeroed image is empty. */
struct dwarf_image {
	uint8_t *bytes;
	size_t size;
	struct dwarf_layout layout;
	Elf *elf;
	Dwarf *dwarf; /* NULL until it is begun, and after each load. */
};

/*
 * Adds the sections that have a bit in `wanted`, and whose names end in `suffix`. Fails with
 * -EFBIG if the image would be too large.
 */
int dwarf_image_load(struct dwarf_image *image, struct elf_file *file, unsigned wanted,
		     const char *suffix);
/* Forgets the sections that were added since the image had this size. */
void dwarf_image_shrink(struct dwarf_image *image, size_t size);
/* Sets `dwarf` anew. The layout is the image's own, or has parts of its sections. */
int dwarf_image_begin(struct dwarf_image *image, const struct dwarf_layout *layout);

/* Loads all of a file's sections, and begins. Fails with -ENODATA if it has no DWARF. */
int dwarf_image_init(struct dwarf_image *image, struct elf_file *file, bool lines);
void dwarf_image_deinit(struct dwarf_image *image);
#define dwarf_image_release dwarf_image_deinit /* For SCOPED(dwarf_image). */

struct cursor dwarf_image_section(const struct dwarf_image *image, enum dwarf_section section);

/* Formats: sections 7.3.2 and 7.3.5 of DWARF 5, and the GNU extension of DWARF 4 before it. */
#include "symbolizer/split_dwarf.h"

#include "binary/compressed.h"
#include "symbolizer/die.h"

enum {
	HOLDER_SECTIONS = 1 << DWARF_ADDR | 1 << DWARF_RANGES,
	SPLIT_SECTIONS = 1 << DWARF_INFO | 1 << DWARF_ABBREV | 1 << DWARF_STR |
			 1 << DWARF_STR_OFFSETS | 1 << DWARF_RNGLISTS,
	MAX_INDEX_BYTES = 64 << 20,
};

/* The search for one unit. */
struct wanted_unit {
	struct split_dwarf *split;
	Dwarf_Die *skeleton;
	uint64_t id;
	Dwarf_Die found;
};

static uint64_t id_of(Dwarf_CU *unit)
{
	uint64_t id = 0;

	dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	return id;
}

/* A part that is not all within the section is empty. */
static void narrow(struct file_range *section, uint64_t offset, uint64_t size)
{
	bool fits = offset <= section->size && size <= section->size - offset;

	*section = (struct file_range){ section->offset + offset, fits ? size : 0 };
}

static void skip(struct file_range *section, uint64_t count)
{
	narrow(section, count, section->size - count);
}

static bool open_unit(struct wanted_unit *wanted, struct dwarf_image *image,
		      struct dwarf_layout layout)
{
	Dwarf_Die *skeleton = wanted->skeleton;
	Dwarf_CU *unit = NULL;
	uint8_t type;

	skip(&layout.of[DWARF_ADDR],
	     die_number(skeleton, DW_AT_addr_base) ?: die_number(skeleton, DW_AT_GNU_addr_base));
	skip(&layout.of[DWARF_RANGES], die_number(skeleton, DW_AT_GNU_ranges_base));
	if (dwarf_image_begin(image, &layout) < 0)
		return false;
	while (dwarf_get_units(image->dwarf, unit, &unit, NULL, &type, &wanted->found, NULL) == 0)
		if (type == DW_UT_split_compile && id_of(unit) == wanted->id)
			return true;
	return false;
}

static enum dwarf_section section_of_column(uint32_t column, uint32_t version)
{
	switch (column) {
	case DW_SECT_INFO:
		return DWARF_INFO;
	case DW_SECT_ABBREV:
		return DWARF_ABBREV;
	case DW_SECT_STR_OFFSETS:
		return DWARF_STR_OFFSETS;
	case DW_SECT_RNGLISTS: /* Before DWARF 5, this number is for macros. */
		return version >= 5 ? DWARF_RNGLISTS : DWARF_SECTION_COUNT;
	default:
		return DWARF_SECTION_COUNT;
	}
}

/* The index has slots of IDs and of row numbers; then rows of offsets and of sizes. */
static bool narrow_to_unit(struct blob index, uint64_t id, struct dwarf_layout *layout)
{
	struct cursor cur = cursor_over(index.data, index.size);
	uint32_t version = cursor_le32(&cur);
	uint64_t row_size = 4 * (uint64_t)cursor_le32(&cur);
	uint64_t row_count = cursor_le32(&cur), slot_count = cursor_le32(&cur);
	struct cursor ids = cursor_take(&cur, 8 * slot_count);
	struct cursor row_numbers = cursor_take(&cur, 4 * slot_count);
	struct cursor columns = cursor_take(&cur, row_size);
	struct cursor offsets = cursor_take(&cur, row_count * row_size);
	struct cursor sizes = cursor_take(&cur, row_count * row_size);
	uint32_t row = 0;

	while (!row && cursor_remaining(&ids)) {
		uint32_t number = cursor_le32(&row_numbers);

		row = cursor_le64(&ids) == id ? number : 0;
	}
	if (cur.failed || !row || row > row_count)
		return false;

	cursor_seek(&offsets, (row - 1) * row_size);
	cursor_seek(&sizes, (row - 1) * row_size);
	while (cursor_remaining(&columns)) {
		enum dwarf_section section = section_of_column(cursor_le32(&columns), version);
		uint32_t offset = cursor_le32(&offsets), size = cursor_le32(&sizes);

		if (section != DWARF_SECTION_COUNT)
			narrow(&layout->of[section], offset, size);
	}
	return true;
}

static bool find_in_package(struct wanted_unit *wanted)
{
	struct split_dwarf *split = wanted->split;
	struct dwarf_layout layout = split->package.layout;

	return split->package.size && narrow_to_unit(split->package_index, wanted->id, &layout) &&
	       open_unit(wanted, &split->package, layout);
}

static bool load_package(void *context, struct elf_file *file)
{
	struct split_dwarf *split = context;
	const Elf64_Shdr *section = debug_section_find(file, "cu_index");
	uint64_t size = section ? debug_section_size(file, section) : 0;
	SCOPED(heap) uint8_t *index = size && size <= MAX_INDEX_BYTES ? malloc(size) : NULL;

	if (!index || !debug_section_read(file, section, index, size) ||
	    dwarf_image_load(&split->package, split->holder, HOLDER_SECTIONS, "") < 0 ||
	    dwarf_image_load(&split->package, file, SPLIT_SECTIONS, ".dwo") < 0) {
		dwarf_image_deinit(&split->package);
		return false;
	}
	split->package_index = (struct blob){ MOVE(index), size };
	return true;
}

static bool find_in_single_file(void *context, struct elf_file *file)
{
	struct wanted_unit *wanted = context;
	struct split_dwarf *split = wanted->split;
	struct dwarf_image *image = &split->single;

	if (!split->holder_bytes) {
		if (dwarf_image_load(image, split->holder, HOLDER_SECTIONS, "") < 0)
			return false;
		split->holder_bytes = image->size;
	}
	dwarf_image_shrink(image, split->holder_bytes);
	return dwarf_image_load(image, file, SPLIT_SECTIONS, ".dwo") == 0 &&
	       open_unit(wanted, image, image->layout);
}

const char *split_dwarf_file_name(Dwarf_Die *unit)
{
	return die_text(unit, DW_AT_dwo_name) ?: die_text(unit, DW_AT_GNU_dwo_name);
}

bool split_dwarf_find(struct split_dwarf *split, Dwarf_Die *skeleton, Dwarf_Die *out)
{
	const struct debug_files *debug = &split->binary->debug;
	const char *name = split_dwarf_file_name(skeleton);
	if (!name)
		return false;

	struct wanted_unit wanted = { split, skeleton, .id = id_of(skeleton->cu) };
	if (!split->package_was_sought)
		debug_files_offer_packages(debug, (struct debug_taker){ load_package, split });
	split->package_was_sought = true;
	if (!find_in_package(&wanted) &&
	    !debug_files_offer_units(debug, die_text(skeleton, DW_AT_comp_dir) ?: ".", name,
				     (struct debug_taker){ find_in_single_file, &wanted }))
		return false;
	*out = wanted.found;
	return true;
}

void split_dwarf_deinit(struct split_dwarf *split)
{
	dwarf_image_deinit(&split->package);
	blob_release(&split->package_index);
	dwarf_image_deinit(&split->single);
}

#include "symbolizer/dwarf_image.h"

#include <errno.h>
#include <string.h>

#include "binary/compressed.h"

enum {
	MAX_DWARF_BYTES = 1 << 30
};

static const char *const section_names[DWARF_SECTION_COUNT] = {
	[DWARF_INFO] = "info",	       [DWARF_ABBREV] = "abbrev",
	[DWARF_LINE] = "line",	       [DWARF_LINE_STR] = "line_str",
	[DWARF_STR] = "str",	       [DWARF_STR_OFFSETS] = "str_offsets",
	[DWARF_ADDR] = "addr",	       [DWARF_RANGES] = "ranges",
	[DWARF_RNGLISTS] = "rnglists", [DWARF_ARANGES] = "aranges",
};

/* The start of the image. Section 0 is empty, and section 1 holds the names. */
struct headers {
	Elf64_Ehdr file;
	Elf64_Shdr sections[2 + DWARF_SECTION_COUNT];
	char names[256];
};

static void end_reading(struct dwarf_image *image)
{
	dwarf_end(MOVE(image->dwarf));
	elf_end(MOVE(image->elf));
}

/*
 * In a .dwo, GCC gives each type unit its own section, and all have one name. The unit with the
 * code is in the last of them.
 */
static const Elf64_Shdr *find_last_section(const struct elf_file *file, const char *name)
{
	const Elf64_Shdr *first = debug_section_find(file, name);
	const Elf64_Shdr *last = first ? &file->sections.items[file->sections.count - 1] : NULL;

	while (last != first && last->sh_name != first->sh_name)
		last--;
	return last;
}

int dwarf_image_load(struct dwarf_image *image, struct elf_file *file, unsigned wanted,
		     const char *suffix)
{
	const Elf64_Shdr *sources[DWARF_SECTION_COUNT] = { 0 };
	struct dwarf_layout layout = image->layout;
	size_t size = image->size ?: sizeof(struct headers);

	end_reading(image);
	for (enum dwarf_section i = 0; i < DWARF_SECTION_COUNT; i++) {
		char name[32];

		snprintf(name, sizeof(name), "%s%s", section_names[i], suffix);
		const Elf64_Shdr *source = wanted & 1U << i ? find_last_section(file, name) : NULL;
		uint64_t added = source ? debug_section_size(file, source) : 0;
		if (!added)
			continue;
		if (added > MAX_DWARF_BYTES - size)
			return -EFBIG;
		sources[i] = source;
		layout.of[i] = (struct file_range){ size, added };
		size += added;
	}

	/* The last byte ends any string that a broken section leaves open. */
	uint8_t *bytes = realloc(image->bytes, size + 1);
	if (!bytes)
		return -ENOMEM;
	image->bytes = bytes;
	bytes[size] = '\0';
	for (enum dwarf_section i = 0; i < DWARF_SECTION_COUNT; i++)
		if (sources[i] && !debug_section_read(file, sources[i], bytes + layout.of[i].offset,
						      layout.of[i].size))
			return -EIO;
	if (!elf_file_is_unchanged(file))
		return -ESTALE;

	image->size = size;
	image->layout = layout;
	return 0;
}

void dwarf_image_shrink(struct dwarf_image *image, size_t size)
{
	end_reading(image);
	image->size = size;
	for (enum dwarf_section i = 0; i < DWARF_SECTION_COUNT; i++)
		if (image->layout.of[i].offset >= size)
			image->layout.of[i] = (struct file_range){ 0 };
}

static struct headers make_headers(const struct dwarf_layout *layout)
{
	struct headers headers = {
		.file = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				       EV_CURRENT },
			  .e_type = ET_DYN,
			  .e_version = EV_CURRENT,
			  .e_shoff = offsetof(struct headers, sections),
			  .e_ehsize = sizeof(Elf64_Ehdr),
			  .e_shentsize = sizeof(Elf64_Shdr),
			  .e_shnum = 2,
			  .e_shstrndx = 1 },
		.sections[1] = { .sh_type = SHT_STRTAB,
				 .sh_offset = offsetof(struct headers, names),
				 .sh_size = sizeof(headers.names) },
	};
	size_t names_size = 1;

	for (enum dwarf_section i = 0; i < DWARF_SECTION_COUNT; i++) {
		if (!layout->of[i].size)
			continue;
		headers.sections[headers.file.e_shnum++] =
			(Elf64_Shdr){ .sh_name = names_size,
				      .sh_type = SHT_PROGBITS,
				      .sh_offset = layout->of[i].offset,
				      .sh_size = layout->of[i].size };
		names_size +=
			1 + snprintf(headers.names + names_size, sizeof(headers.names) - names_size,
				     ".debug_%s", section_names[i]);
	}
	return headers;
}

int dwarf_image_begin(struct dwarf_image *image, const struct dwarf_layout *layout)
{
	struct headers headers = make_headers(layout);

	end_reading(image);
	if (headers.file.e_shnum == 2)
		return -ENODATA;
	memcpy(image->bytes, &headers, sizeof(headers));
	image->elf = elf_memory((char *)image->bytes, image->size);
	image->dwarf = image->elf ? dwarf_begin_elf(image->elf, DWARF_C_READ, NULL) : NULL;
	return image->dwarf ? 0 : -ENOEXEC;
}

int dwarf_image_init(struct dwarf_image *image, struct elf_file *file, bool lines)
{
	int rc = dwarf_image_load(image, file, lines ? ~0U : ~(1U << DWARF_LINE), "");

	if (rc == 0)
		rc = dwarf_image_begin(image, &image->layout);
	if (rc < 0)
		dwarf_image_deinit(image);
	return rc;
}

void dwarf_image_deinit(struct dwarf_image *image)
{
	end_reading(image);
	free(image->bytes);
	*image = (struct dwarf_image){ 0 };
}

struct cursor dwarf_image_section(const struct dwarf_image *image, enum dwarf_section section)
{
	struct file_range range = image->layout.of[section];

	return range.size ? cursor_over(image->bytes + range.offset, range.size) :
			    cursor_over("", 0);
}

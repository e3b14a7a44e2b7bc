#include "binary/go_module.h"

#include "binary/dynamic.h"

enum {
	MAX_SEARCHED_BYTES = 256 << 20
};

uint64_t go_module_pointer(const struct elf_file *file, uint64_t module_vaddr, unsigned place)
{
	return dynamic_pointer_at(file, module_vaddr + place * elf_file_word_size(file));
}

static uint64_t search_data(const struct elf_file *file, uint64_t table_vaddr, uint64_t names_vaddr)
{
	const Elf64_Shdr *section = elf_file_section(file, ".noptrdata");
	size_t word = elf_file_word_size(file);
	uint8_t bytes[16 << 10];

	if (!section || section->sh_size > MAX_SEARCHED_BYTES)
		return 0;
	for (uint64_t done = 0; done < section->sh_size; done += sizeof(bytes)) {
		size_t count = elf_file_read(file, section->sh_offset + done, bytes, sizeof(bytes));

		for (struct cursor cur = cursor_over(bytes, count); cursor_remaining(&cur);) {
			uint64_t place = section->sh_addr + done + cur.offset;

			if (cursor_unsigned(&cur, word) == table_vaddr &&
			    elf_file_number_at(file, place + word, word) == names_vaddr)
				return place;
		}
	}
	return 0;
}

static bool points_to(const Elf64_Rela *relocation, uint64_t elf_vaddr)
{
	return (uint64_t)relocation->r_addend == elf_vaddr;
}

/* Code may refer to the table through the GOT, but only the module points to its names. */
static uint64_t search_relocations(const struct elf_file *file, uint64_t names_vaddr)
{
	Elf64_Rela found;

	if (!relocation_find(file, dynamic_tables_find(file).other_relocations, points_to,
			     names_vaddr, &found))
		return 0;
	return found.r_offset - GO_MODULE_NAMES * elf_file_word_size(file);
}

uint64_t go_module_find(const struct elf_file *file, uint64_t table_vaddr, uint64_t names_vaddr)
{
	/* It has a section of its own from Go 1.26 on. */
	const Elf64_Shdr *section = elf_file_section(file, ".go.module");

	if (section)
		return section->sh_addr;
	return search_data(file, table_vaddr, names_vaddr) ?: search_relocations(file, names_vaddr);
}

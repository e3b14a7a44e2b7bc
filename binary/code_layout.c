#include "binary/code_layout.h"

#include "base/prefix.h"

/* .eh_frame_hdr is a header and then one row for each FDE. */
enum {
	FDE_INDEX_HEADER_BYTES = 12,
	FDE_INDEX_ROW_BYTES = 8,
};

bool code_layout_has_code(const struct elf_file *file)
{
	for (size_t i = 0; i < file->sections.count; i++)
		if (file->sections.items[i].sh_flags & SHF_EXECINSTR)
			return file->sections.items[i].sh_type != SHT_NOBITS;
	return true;
}

/*
 * eu-strip leaves the program headers as they were, but objcopy gives the segments new offsets.
 * Those of the binary follow from how linkers work: each segment goes to the first offset after the
 * one before that equals its address modulo its alignment. A writable segment may have been shorter
 * in the file than in memory, so no offset after one is known.
 */
bool code_layout_vaddr(const struct elf_file *file, uint64_t file_offset, uint64_t *elf_vaddr)
{
	uint64_t start = 0;

	if (code_layout_has_code(file))
		return elf_file_code_vaddr(file, file_offset, elf_vaddr);
	for (size_t i = 0; i < file->segments.count; i++) {
		const Elf64_Phdr *segment = &file->segments.items[i];

		if (segment->p_type != PT_LOAD)
			continue;
		if ((segment->p_flags & PF_X) && segment->p_filesz == segment->p_memsz)
			return elf_file_code_vaddr(file, file_offset, elf_vaddr);
		if (segment->p_flags & PF_W)
			return false;
		start += (segment->p_vaddr - start) % (segment->p_align ?: 1);
		if ((segment->p_flags & PF_X) && file_offset - start < segment->p_memsz) {
			*elf_vaddr = file_offset - start + segment->p_vaddr;
			return true;
		}
		start += segment->p_memsz;
	}
	return false;
}

uint64_t code_layout_count_fdes(const struct elf_file *file)
{
	uint64_t all = 0, of_stubs = 0;

	for (size_t i = 0; i < file->sections.count; i++) {
		const Elf64_Shdr *section = &file->sections.items[i];
		const char *name = elf_file_section_name(file, section);

		if (strcmp(name, ".eh_frame_hdr") == 0 && section->sh_size > FDE_INDEX_HEADER_BYTES)
			all = (section->sh_size - FDE_INDEX_HEADER_BYTES) / FDE_INDEX_ROW_BYTES;
		of_stubs += after_prefix(name, ".plt") != NULL;
	}
	return all > of_stubs ? all - of_stubs : 0;
}

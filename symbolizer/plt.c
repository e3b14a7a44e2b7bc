#include "symbolizer/plt.h"

#include "binary/dynamic.h"
#include "symbolizer/plt_stub.h"

/* In a 32-bit file, the addend is in the place that is relocated. */
static uint64_t addend_of(const struct elf_file *file, const Elf64_Rela *relocation)
{
	return file->is_64_bit ? (uint64_t)relocation->r_addend :
				 elf_file_number_at(file, relocation->r_offset, 4);
}

static uint32_t ifunc_type(const struct elf_file *file)
{
	if (file->machine == EM_386)
		return R_386_IRELATIVE;
	return file->machine == EM_AARCH64 ? R_AARCH64_IRELATIVE : R_X86_64_IRELATIVE;
}

static bool find_relocation(const struct elf_file *file, struct file_range table,
			    const struct plt_stub *stub, Elf64_Rela *out)
{
	if (stub->slot)
		return relocation_find(file, table, relocation_is_at, stub->slot, out);
	return relocation_read(file, table, stub->index, out);
}

static bool is_stub_section(const struct elf_file *file, uint64_t elf_vaddr)
{
	const Elf64_Shdr *section = elf_file_code_section_at(file, elf_vaddr);
	const char *name = section ? elf_file_section_name(file, section) : "";

	return strncmp(name, ".plt", 4) == 0 || strcmp(name, ".iplt") == 0;
}

static bool find_stub(const struct elf_file *file, uint64_t elf_vaddr, struct plt_stub *out)
{
	if (!file->is_64_bit)
		return file->machine == EM_386 && x86_find_stub(file, elf_vaddr, out);
	if (file->machine == EM_AARCH64)
		return aarch64_find_stub(file, elf_vaddr, out);
	return file->machine == EM_X86_64 && x86_find_stub(file, elf_vaddr, out);
}

bool plt_find_target(const struct elf_file *file, uint64_t elf_vaddr, struct plt_target *out)
{
	bool has_sections = file->sections.count > 0;
	struct plt_stub stub;

	if ((has_sections && !is_stub_section(file, elf_vaddr)) ||
	    !find_stub(file, elf_vaddr, &stub))
		return false;

	/* A static program has the relocations of its ifuncs, and no dynamic section. */
	struct dynamic_tables tables = dynamic_tables_find(file);
	const Elf64_Shdr *section =
		elf_file_section(file, file->is_64_bit ? ".rela.plt" : ".rel.plt");
	if (!tables.plt_relocations.size && section)
		tables.plt_relocations =
			(struct file_range){ section->sh_offset, section->sh_size };

	/* Without sections, a jump through any other slot may be a function's tail call. */
	Elf64_Rela relocation;
	if (!find_relocation(file, tables.plt_relocations, &stub, &relocation) &&
	    !(has_sections && stub.slot &&
	      find_relocation(file, tables.other_relocations, &stub, &relocation)))
		return false;

	out->resolver = ELF64_R_TYPE(relocation.r_info) == ifunc_type(file) ?
				addend_of(file, &relocation) :
				0;
	if (out->resolver)
		return true;

	uint64_t entry = tables.symbols.offset +
			 ELF64_R_SYM(relocation.r_info) *
				 (file->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
	uint32_t name_offset = elf_file_number(file, entry, 4);
	return name_offset < tables.strings.size &&
	       elf_file_read_string(file, tables.strings.offset + name_offset, out->symbol,
				    sizeof(out->symbol));
}

#include "commands/check/code.h"

#include <string.h>

#include "binary/dynamic.h"

enum {
	MAX_TABLE_BYTES = 256 << 20,
	/* crtbegin.o: two helpers, then its destructor, then its constructor. */
	CRTBEGIN_HELPER_BYTES = 160,
	CRTBEGIN_DESTRUCTOR_BYTES = 128,
	CRTBEGIN_CONSTRUCTOR_BYTES = 16,
	/* On Arm and AArch64, crti.o has a function that .init calls. */
	CRTI_HELPER_BYTES = 36,
	ARM_ENTRY_TAIL_BYTES = 12, /* A call of abort, and two addresses. */
};

/* Where all instructions have four bytes, one may begin with zeros. */
static size_t count_zeros(const struct elf_file *file, uint64_t elf_vaddr)
{
	uint8_t bytes[256];
	size_t size = elf_file_read_vaddr(file, elf_vaddr, bytes, sizeof(bytes)), count = 0;

	while (count < size && bytes[count] == 0)
		count++;
	return arch_of_file(file)->link ? count - count % 4 : count;
}

uint64_t code_skip_filler(const struct elf_file *file, struct code_range range)
{
	while (range.start < range.end) {
		struct instruction_kind next = { count_zeros(file, range.start), ROLE_FILLER, 0 };

		if (next.length == 0)
			next = arch_of_file(file)->classify(file, range.start);
		if (next.length == 0 || next.role != ROLE_FILLER)
			return range.start;
		range.start += next.length;
	}
	return range.end;
}

static bool holds_stubs(const char *name)
{
	return strncmp(name, ".plt", strlen(".plt")) == 0 || strcmp(name, ".iplt") == 0 ||
	       strcmp(name, ".init") == 0 || strcmp(name, ".fini") == 0;
}

bool code_is_stub(const struct elf_file *file, uint64_t elf_vaddr)
{
	const Elf64_Shdr *section = elf_file_code_section_at(file, elf_vaddr);

	return section && holds_stubs(elf_file_section_name(file, section));
}

static void add_executable(struct ranges *code, const struct elf_file *file, uint64_t start,
			   uint64_t offset, uint64_t size)
{
	uint64_t file_size = file->status.st_size;

	if (offset <= file_size && size <= file_size - offset)
		ranges_add(code, (struct code_range){ start, start + size });
}

static void add_sections(struct ranges *code, const struct elf_file *file)
{
	for (size_t i = 0; i < file->sections.count; i++) {
		const Elf64_Shdr *section = &file->sections.items[i];

		if ((section->sh_flags & SHF_EXECINSTR) && section->sh_type != SHT_NOBITS &&
		    !holds_stubs(elf_file_section_name(file, section)))
			add_executable(code, file, section->sh_addr, section->sh_offset,
				       section->sh_size);
	}
}

/* A segment holds stubs and often data too, so only what lies among the known functions counts. */
static void add_segments(struct ranges *code, const struct elf_file *file,
			 const struct ranges *described)
{
	for (size_t i = 0; i < file->segments.count; i++) {
		const Elf64_Phdr *segment = &file->segments.items[i];

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
			add_executable(code, file, segment->p_vaddr, segment->p_offset,
				       segment->p_filesz);
	}
	ranges_settle(code);
	if (!described->list.count)
		return;

	SCOPED(ranges) struct ranges outside = { 0 };
	ranges_add(&outside, (struct code_range){ 0, described->list.items[0].start });
	ranges_add(&outside,
		   (struct code_range){ described->list.items[described->list.count - 1].end,
					UINT64_MAX });
	ranges_subtract(code, &outside);
}

/* lld and mold leave a relocated word zero in the file. */
static uint64_t read_pointer(const struct elf_file *file, uint64_t elf_vaddr)
{
	size_t word = elf_file_word_size(file);
	uint64_t value = elf_file_number_at(file, elf_vaddr, word);

	if (value)
		return value;

	struct file_range table = dynamic_tables_find(file).other_relocations;
	SCOPED(blob) struct blob relocations = { 0 };
	if (elf_file_load(file, table.offset, table.size, MAX_TABLE_BYTES, &relocations) < 0)
		return 0;
	for (struct cursor cur = cursor_over(relocations.data, relocations.size);
	     cursor_remaining(&cur);) {
		uint64_t place = cursor_unsigned(&cur, word);

		cursor_bytes(&cur, word);
		value = cursor_unsigned(&cur, word);
		if (place == elf_vaddr)
			return value;
	}
	return 0;
}

static uint64_t first_pointer_in(const struct elf_file *file, const char *name)
{
	const Elf64_Shdr *section = elf_file_section(file, name);

	return section ? read_pointer(file, section->sh_addr) : 0;
}

/* Finds crtbegin.o without symbols: it holds the first destructor and the first constructor. */
static struct code_range find_crtbegin(const struct elf_file *file)
{
	SCOPED(blob) struct blob entries = dynamic_load(file);
	uint64_t constructor = first_pointer_in(file, ".init_array");
	uint64_t destructor = first_pointer_in(file, ".fini_array"), tag, value;

	for (struct cursor cur = cursor_over(entries.data, entries.size);
	     entries.data && dynamic_next(file, &cur, &tag, &value);) {
		if (tag == DT_INIT_ARRAY && !constructor)
			constructor = read_pointer(file, value) ?: 1;
		else if (tag == DT_FINI_ARRAY && !destructor)
			destructor = read_pointer(file, value) ?: 1;
	}
	if (destructor < CRTBEGIN_HELPER_BYTES)
		return (struct code_range){ 0 };
	/* A constructor with a priority comes before it. */
	if (constructor - destructor > CRTBEGIN_DESTRUCTOR_BYTES)
		constructor = destructor + CRTBEGIN_DESTRUCTOR_BYTES / 2;
	return (struct code_range){ destructor - CRTBEGIN_HELPER_BYTES,
				    constructor + CRTBEGIN_CONSTRUCTOR_BYTES };
}

static struct code_range find_crti_helper(const struct elf_file *file)
{
	const Elf64_Shdr *init = elf_file_section(file, ".init");

	for (uint64_t done = 0; init && done < init->sh_size && done < CRTI_HELPER_BYTES;
	     done += 4) {
		uint64_t callee = arch_of_file(file)->classify(file, init->sh_addr + done).callee;

		if (callee)
			return (struct code_range){ callee, callee + CRTI_HELPER_BYTES };
	}
	return (struct code_range){ 0 };
}

static void remove_start_up_code(struct ranges *code, const struct elf_file *file,
				 const struct ranges *described)
{
	SCOPED(ranges) struct ranges start_up = { 0 };
	const struct arch *arch = arch_of_file(file);
	struct code_range crtbegin = find_crtbegin(file);
	uint64_t entry_size = arch->entry_code_size(file);

	if (!ranges_hold(described, crtbegin.start + CRTBEGIN_HELPER_BYTES))
		ranges_add(&start_up, crtbegin);
	if (arch->link)
		ranges_add(&start_up, find_crti_helper(file));
	if (entry_size && file->machine == EM_ARM)
		entry_size += ARM_ENTRY_TAIL_BYTES;
	ranges_add(&start_up, (struct code_range){ file->entry, file->entry + entry_size });
	ranges_settle(&start_up);
	ranges_subtract(&start_up, described);
	ranges_subtract(code, &start_up);
}

static void remove_filler(struct ranges *code, const struct elf_file *file,
			  const struct ranges *described)
{
	SCOPED(ranges) struct ranges bare = { 0 }, filler = { 0 };

	for (size_t i = 0; i < code->list.count; i++)
		ranges_add(&bare, code->list.items[i]);
	ranges_subtract(&bare, described);
	for (size_t i = 0; i < bare.list.count; i++) {
		struct code_range gap = bare.list.items[i];

		ranges_add(&filler, (struct code_range){ gap.start, code_skip_filler(file, gap) });
	}
	filler.is_short |= bare.is_short;
	ranges_subtract(code, &filler);
}

struct ranges code_find(const struct elf_file *file, const struct ranges *described)
{
	struct ranges code = { 0 };

	if (file->sections.count)
		add_sections(&code, file);
	else
		add_segments(&code, file, described);
	ranges_settle(&code);
	remove_start_up_code(&code, file, described);
	remove_filler(&code, file, described);
	return code;
}

void code_add_thumb(struct ranges *thumb, const struct elf_file *file)
{
	if (!file || file->machine != EM_ARM)
		return;

	const Elf64_Shdr *full = elf_file_section(file, ".symtab");
	struct file_range table = full ? (struct file_range){ full->sh_offset, full->sh_size } :
					 dynamic_tables_find(file).symbols;
	SCOPED(blob) struct blob symbols = { 0 };
	if (elf_file_load(file, table.offset, table.size, MAX_TABLE_BYTES, &symbols) < 0)
		return;
	for (struct cursor cur = cursor_over(symbols.data, symbols.size); cursor_remaining(&cur);) {
		cursor_le32(&cur); /* The name. */
		uint64_t value = cursor_le32(&cur), size = cursor_le32(&cur);

		/* A size leaves out the filler, up to the next word. */
		if (ELF32_ST_TYPE(cursor_le32(&cur)) == STT_FUNC && value % 2)
			ranges_add(thumb, (struct code_range){ value - 1,
							       (value + size + 2) & ~UINT64_C(3) });
	}
	ranges_settle(thumb);
}

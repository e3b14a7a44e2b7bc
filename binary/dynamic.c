#include "binary/dynamic.h"

enum {
	MAX_DYNAMIC_BYTES = 1 << 20,
	MAX_HASH_BYTES = 16 << 20,
	MAX_HASH_CHAIN = 4096,
	MAX_RELOCATION_BYTES = 64 << 20,
};

static struct file_range range_at(const struct elf_file *file, uint64_t elf_vaddr, uint64_t size)
{
	struct file_range range = { 0 };

	if (elf_vaddr && elf_file_offset_of(file, elf_vaddr, &range.offset))
		range.size = size;
	return range;
}

/* A GNU hash table states no count: the last symbol ends the chain that starts last. */
static uint64_t count_hashed_symbols(const struct elf_file *file, uint64_t table)
{
	uint64_t bucket_bytes = 4 * elf_file_number_at(file, table, 4);
	uint32_t first_hashed = elf_file_number_at(file, table + 4, 4);
	uint64_t filter_bytes = elf_file_number_at(file, table + 8, 4) * elf_file_word_size(file);
	uint64_t buckets_vaddr = table + 16 + filter_bytes;
	struct file_range range = range_at(file, buckets_vaddr, bucket_bytes);
	SCOPED(blob) struct blob buckets = { 0 };

	if (elf_file_load(file, range.offset, range.size, MAX_HASH_BYTES, &buckets) < 0)
		return 0;

	uint64_t last = 0;
	for (struct cursor cur = cursor_over(buckets.data, buckets.size); cursor_remaining(&cur);) {
		uint32_t start = cursor_le32(&cur);

		last = start > last ? start : last;
	}
	if (last < first_hashed)
		return first_hashed;

	uint64_t chains_vaddr = buckets_vaddr + bucket_bytes;
	for (int i = 0; i < MAX_HASH_CHAIN; i++, last++)
		if (elf_file_number_at(file, chains_vaddr + 4 * (last - first_hashed), 4) & 1)
			return last + 1;
	return 0;
}

struct blob dynamic_load(const struct elf_file *file)
{
	const Elf64_Phdr *segment = elf_file_segment(file, PT_DYNAMIC);
	struct blob entries = { 0 };

	if (segment)
		elf_file_load(file, segment->p_offset, segment->p_filesz, MAX_DYNAMIC_BYTES,
			      &entries);
	return entries;
}

bool dynamic_next(const struct elf_file *file, struct cursor *cur, uint64_t *tag, uint64_t *value)
{
	size_t word = elf_file_word_size(file);

	*tag = cursor_unsigned(cur, word);
	*value = cursor_unsigned(cur, word);
	return *tag != DT_NULL;
}

struct dynamic_tables dynamic_tables_find(const struct elf_file *file)
{
	SCOPED(blob) struct blob entries = dynamic_load(file);

	if (!entries.data)
		return (struct dynamic_tables){ 0 };

	uint64_t values[DT_JMPREL + 1] = { 0 };
	uint64_t gnu_hash = 0, tag, value;
	for (struct cursor cur = cursor_over(entries.data, entries.size);
	     dynamic_next(file, &cur, &tag, &value);) {
		if (tag <= DT_JMPREL)
			values[tag] = value;
		else if (tag == DT_GNU_HASH)
			gnu_hash = value;
	}

	uint64_t count = 0;
	if (values[DT_HASH])
		count = elf_file_number_at(file, values[DT_HASH] + 4, 4);
	else if (gnu_hash)
		count = count_hashed_symbols(file, gnu_hash);

	return (struct dynamic_tables){
		.symbols = range_at(file, values[DT_SYMTAB], count * values[DT_SYMENT]),
		.strings = range_at(file, values[DT_STRTAB], values[DT_STRSZ]),
		.plt_relocations = range_at(file, values[DT_JMPREL], values[DT_PLTRELSZ]),
		.other_relocations = values[DT_RELA] ?
					     range_at(file, values[DT_RELA], values[DT_RELASZ]) :
					     range_at(file, values[DT_REL], values[DT_RELSZ]),
		.got_vaddr = values[DT_PLTGOT],
	};
}

static size_t relocation_size(const struct elf_file *file)
{
	return file->is_64_bit ? sizeof(Elf64_Rela) : sizeof(Elf32_Rel);
}

static Elf64_Rela decode_relocation(const struct elf_file *file, struct cursor *cur)
{
	size_t word = elf_file_word_size(file);
	uint64_t place = cursor_unsigned(cur, word), info = cursor_unsigned(cur, word);

	if (file->is_64_bit)
		return (Elf64_Rela){ place, info, cursor_signed(cur, word) };
	return (Elf64_Rela){ place, ELF64_R_INFO(ELF32_R_SYM(info), ELF32_R_TYPE(info)), 0 };
}

bool relocation_read(const struct elf_file *file, struct file_range table, uint64_t index,
		     Elf64_Rela *out)
{
	uint8_t bytes[sizeof(Elf64_Rela)];
	size_t size = relocation_size(file);
	struct cursor cur = cursor_over(bytes, size);

	if (index >= table.size / size ||
	    elf_file_read(file, table.offset + index * size, bytes, size) != size)
		return false;
	*out = decode_relocation(file, &cur);
	return true;
}

bool relocation_find(const struct elf_file *file, struct file_range table,
		     bool (*matches)(const Elf64_Rela *relocation, uint64_t wanted),
		     uint64_t wanted, Elf64_Rela *out)
{
	uint8_t bytes[1024 * sizeof(Elf64_Rela)];

	for (uint64_t done = 0; done < table.size && done < MAX_RELOCATION_BYTES;
	     done += sizeof(bytes)) {
		size_t size = table.size - done < sizeof(bytes) ? table.size - done : sizeof(bytes);
		struct cursor cur =
			cursor_over(bytes, elf_file_read(file, table.offset + done, bytes, size));

		while (cursor_remaining(&cur) >= relocation_size(file)) {
			*out = decode_relocation(file, &cur);
			if (matches(out, wanted))
				return true;
		}
	}
	return false;
}

bool relocation_is_at(const Elf64_Rela *relocation, uint64_t elf_vaddr)
{
	return relocation->r_offset == elf_vaddr;
}

uint64_t dynamic_pointer_at(const struct elf_file *file, uint64_t elf_vaddr)
{
	Elf64_Rela found;

	if (file->is_64_bit &&
	    relocation_find(file, dynamic_tables_find(file).other_relocations, relocation_is_at,
			    elf_vaddr, &found) &&
	    ELF64_R_SYM(found.r_info) == STN_UNDEF)
		return found.r_addend;
	return elf_file_number_at(file, elf_vaddr, elf_file_word_size(file));
}

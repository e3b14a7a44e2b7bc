#include "binary/exports.h"

#include <libelf.h>

#include "binary/dynamic.h"

enum {
	MAX_CHAIN = 4096,
	MAX_NAME_BYTES = 128,
};

/* Addresses from the dynamic section. */
struct lookup {
	const struct elf_file *file;
	const char *name;
	uint64_t symbols;
	uint64_t strings;
};

static struct export match_symbol(const struct lookup *lookup, uint64_t index)
{
	const struct elf_file *file = lookup->file;
	uint64_t symbol = lookup->symbols + index * sizeof(Elf64_Sym);
	uint64_t name_vaddr = lookup->strings + elf_file_number_at(file, symbol, 4);
	size_t size = strlen(lookup->name) + 1;
	char name[MAX_NAME_BYTES];

	if (size > sizeof(name) || elf_file_read_vaddr(file, name_vaddr, name, size) != size ||
	    memcmp(name, lookup->name, size) != 0 ||
	    elf_file_number_at(file, symbol + offsetof(Elf64_Sym, st_shndx), 2) == SHN_UNDEF)
		return (struct export){ 0 };
	return (struct export){ elf_file_number_at(file, symbol + offsetof(Elf64_Sym, st_value), 8),
				elf_file_number_at(file, symbol + offsetof(Elf64_Sym, st_size),
						   8) };
}

/* A chain holds each symbol's hash. The lowest bit marks its last. */
static struct export find_by_gnu_hash(const struct lookup *lookup, uint64_t table)
{
	const struct elf_file *file = lookup->file;
	uint64_t bucket_count = elf_file_number_at(file, table, 4);
	uint64_t first_hashed = elf_file_number_at(file, table + 4, 4);
	uint64_t buckets = table + 16 + 8 * elf_file_number_at(file, table + 8, 4);
	uint32_t hash = elf_gnu_hash(lookup->name);
	uint64_t index =
		bucket_count ? elf_file_number_at(file, buckets + 4 * (hash % bucket_count), 4) : 0;
	struct export found = { 0 };

	for (int i = 0; index && i < MAX_CHAIN && !found.elf_vaddr; i++) {
		uint32_t link = elf_file_number_at(
			file, buckets + 4 * (bucket_count + index - first_hashed), 4);

		if ((link | 1) == (hash | 1))
			found = match_symbol(lookup, index);
		index = link & 1 ? 0 : index + 1;
	}
	return found;
}

static struct export find_by_old_hash(const struct lookup *lookup, uint64_t table)
{
	const struct elf_file *file = lookup->file;
	uint64_t bucket_count = elf_file_number_at(file, table, 4), buckets = table + 8;
	uint64_t slot = bucket_count ? elf_hash(lookup->name) % bucket_count : 0;
	struct export found = { 0 };

	for (int i = 0; bucket_count && i < MAX_CHAIN && !found.elf_vaddr; i++) {
		uint64_t index = elf_file_number_at(file, buckets + 4 * slot, 4);

		if (index == STN_UNDEF)
			break;
		found = match_symbol(lookup, index);
		slot = bucket_count + index;
	}
	return found;
}

struct export export_find(const struct elf_file *file, const char *name)
{
	SCOPED(blob)
	struct blob entries = file->is_64_bit ? dynamic_load(file) : (struct blob){ 0 };
	struct lookup lookup = { file, name, 0, 0 };
	uint64_t gnu_hash = 0, old_hash = 0, tag, value;

	for (struct cursor cur = cursor_over(entries.data, entries.size);
	     dynamic_next(file, &cur, &tag, &value);) {
		if (tag == DT_SYMTAB)
			lookup.symbols = value;
		else if (tag == DT_STRTAB)
			lookup.strings = value;
		else if (tag == DT_GNU_HASH)
			gnu_hash = value;
		else if (tag == DT_HASH)
			old_hash = value;
	}
	if (gnu_hash)
		return find_by_gnu_hash(&lookup, gnu_hash);
	return old_hash ? find_by_old_hash(&lookup, old_hash) : (struct export){ 0 };
}

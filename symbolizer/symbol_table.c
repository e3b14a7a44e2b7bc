#include "symbolizer/symbol_table.h"

#include "base/array.h"
#include "base/cursor.h"
#include "base/sort.h"
#include "binary/dynamic.h"

enum {
	MAX_SYMBOLS = 4 << 20,
	MAX_ALIASES = 32,
	MAX_NESTED = 16, /* How many symbols may lie inside the one that is sought. */
	MAX_FUNCTION_SIZE = (1 << 29) - 1,
};

enum binding_rank {
	RANK_GLOBAL,
	RANK_WEAK,
	RANK_LOCAL
};

struct symbol {
	uint64_t start;
	uint32_t name_offset;
	uint32_t size : 29;
	uint32_t rank : 2;
	uint32_t is_unsized : 1; /* The size is then the rest of its section. */
};

struct symbol_table {
	struct elf_file *file;
	struct file_range strings;
	VECTOR(struct symbol) symbols;
};

DEFINE_SCOPED(symbol_table, struct symbol_table, symbol_table_free)

static Elf64_Sym read_entry(struct cursor *cur, bool is_64_bit)
{
	Elf64_Sym entry = { .st_name = cursor_le32(cur) };

	if (!is_64_bit) {
		entry.st_value = cursor_le32(cur);
		entry.st_size = cursor_le32(cur);
	}
	entry.st_info = cursor_u8(cur);
	entry.st_other = cursor_u8(cur);
	entry.st_shndx = cursor_le16(cur);
	if (is_64_bit) {
		entry.st_value = cursor_le64(cur);
		entry.st_size = cursor_le64(cur);
	}
	return entry;
}

static bool describe_function(const struct elf_file *file, const Elf64_Sym *entry,
			      struct symbol *out)
{
	unsigned type = ELF64_ST_TYPE(entry->st_info);
	unsigned binding = ELF64_ST_BIND(entry->st_info);
	const Elf64_Shdr *section = entry->st_shndx < file->sections.count ?
					    &file->sections.items[entry->st_shndx] :
					    NULL;
	bool in_code = section && (section->sh_flags & SHF_EXECINSTR) &&
		       entry->st_value - section->sh_addr < section->sh_size;

	/* Assembly often leaves out both type and size. */
	if (!entry->st_name || entry->st_shndx == SHN_UNDEF ||
	    !(type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && in_code)))
		return false;

	uint64_t size = entry->st_size;
	if (!size)
		size = in_code ? section->sh_addr + section->sh_size - entry->st_value : UINT64_MAX;

	*out = (struct symbol){ .start = entry->st_value,
				.name_offset = entry->st_name,
				.size = size < MAX_FUNCTION_SIZE ? size : MAX_FUNCTION_SIZE,
				.rank = binding == STB_WEAK ? RANK_WEAK : RANK_GLOBAL,
				.is_unsized = entry->st_size == 0 };
	if (binding == STB_LOCAL)
		out->rank = RANK_LOCAL;
	return true;
}

/* On Arm, $x, $a, $t and $d, with or without a suffix, mark where code and data begin. */
static bool is_mapping_symbol(const struct symbol_table *table, const Elf64_Sym *entry)
{
	const struct elf_file *file = table->file;
	char name[3];

	return (file->machine == EM_AARCH64 || file->machine == EM_ARM) &&
	       ELF64_ST_TYPE(entry->st_info) == STT_NOTYPE &&
	       elf_file_read(file, table->strings.offset + entry->st_name, name, sizeof(name)) ==
		       sizeof(name) &&
	       name[0] == '$' && name[1] && (!name[2] || name[2] == '.');
}

static int order_aliases(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->is_unsized != b->is_unsized)
		return a->is_unsized - b->is_unsized;
	return compare_u64(a->name_offset, b->name_offset);
}

static bool sort_symbols(struct symbol_table *table)
{
	struct symbol *symbols = table->symbols.items;

	if (!sort_by_key(symbols, table->symbols.count, sizeof(*symbols)))
		return false;
	for (size_t first = 0, end = 0; first < table->symbols.count; first = end) {
		while (end < table->symbols.count && symbols[end].start == symbols[first].start)
			end++;
		if (end - first > 1)
			qsort(symbols + first, end - first, sizeof(*symbols), order_aliases);
	}
	return true;
}

/* A label inside a function is not a function, and a flood of aliases is of no use. */
static void drop_labels(struct symbol_table *table)
{
	struct symbol *symbols = table->symbols.items;
	uint64_t covered_to = 0;
	size_t kept = 0;

	for (size_t i = 0; i < table->symbols.count; i++) {
		struct symbol symbol = symbols[i];

		if ((symbol.is_unsized && symbol.start < covered_to) ||
		    (kept >= MAX_ALIASES && symbols[kept - MAX_ALIASES].start == symbol.start))
			continue;
		if (!symbol.is_unsized && symbol.start + symbol.size > covered_to)
			covered_to = symbol.start + symbol.size;
		symbols[kept++] = symbol;
	}
	table->symbols.count = kept;
}

static struct symbol_table *open_table(struct elf_file *file, struct file_range entries,
				       struct file_range strings)
{
	size_t entry_size = file->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
	SCOPED(symbol_table) struct symbol_table *table = calloc(1, sizeof(*table));

	if (!table || entries.size / entry_size > MAX_SYMBOLS)
		return NULL;
	table->file = file;
	table->strings = strings;

	uint8_t bytes[2048 * sizeof(Elf64_Sym)];
	for (uint64_t done = 0; done < entries.size; done += sizeof(bytes)) {
		size_t size =
			entries.size - done < sizeof(bytes) ? entries.size - done : sizeof(bytes);

		if (elf_file_read(file, entries.offset + done, bytes, size) != size)
			return NULL;
		for (struct cursor cur = cursor_over(bytes, size);
		     cursor_remaining(&cur) >= entry_size;) {
			Elf64_Sym entry = read_entry(&cur, file->is_64_bit);
			struct symbol symbol;

			/* An odd address marks Thumb code. */
			if (file->machine == EM_ARM && ELF64_ST_TYPE(entry.st_info) != STT_NOTYPE)
				entry.st_value &= ~UINT64_C(1);
			if (entry.st_name < strings.size &&
			    describe_function(file, &entry, &symbol) &&
			    !is_mapping_symbol(table, &entry) &&
			    !vector_push(&table->symbols, symbol))
				return NULL;
		}
	}
	if (!sort_symbols(table))
		return NULL;
	drop_labels(table);
	return table->symbols.count ? MOVE(table) : NULL;
}

struct symbol_table *symbol_table_open_full(struct elf_file *file)
{
	const Elf64_Shdr *entries = elf_file_section(file, ".symtab");

	if (!entries || entries->sh_link >= file->sections.count)
		return NULL;

	const Elf64_Shdr *strings = &file->sections.items[entries->sh_link];
	return open_table(file, (struct file_range){ entries->sh_offset, entries->sh_size },
			  (struct file_range){ strings->sh_offset, strings->sh_size });
}

struct symbol_table *symbol_table_open_dynamic(struct elf_file *file)
{
	struct dynamic_tables tables = dynamic_tables_find(file);

	return open_table(file, tables.symbols, tables.strings);
}

void symbol_table_free(struct symbol_table *table)
{
	if (!table)
		return;
	vector_deinit(&table->symbols);
	free(table);
}

size_t symbol_table_memory(const struct symbol_table *table)
{
	return table ? table->symbols.capacity * sizeof(struct symbol) : 0;
}

/* Below zero if `a` is the name that a programmer would sooner know. */
static int compare_aliases(const char *a, unsigned a_rank, const char *b, unsigned b_rank)
{
	int order = (a_rank == RANK_LOCAL) - (b_rank == RANK_LOCAL);

	if (!order)
		order = compare_u64(strspn(a, "_"), strspn(b, "_"));
	if (!order)
		order = compare_u64(a_rank, b_rank);
	if (!order)
		order = compare_u64(strcspn(a, "@"), strcspn(b, "@"));
	return order ? order : strcmp(a, b);
}

static bool covers(const struct symbol *symbol, uint64_t elf_vaddr)
{
	return elf_vaddr - symbol->start < symbol->size;
}

size_t symbol_table_count_up_to(const struct symbol_table *table, uint64_t elf_vaddr)
{
	if (!table)
		return 0;
	return count_keys_up_to(table->symbols.items, table->symbols.count, sizeof(struct symbol),
				elf_vaddr);
}

uint64_t symbol_table_plain_start(const struct symbol_table *table, uint64_t elf_vaddr)
{
	const struct symbol *symbols = table ? table->symbols.items : NULL;
	size_t count = symbol_table_count_up_to(table, elf_vaddr);
	uint64_t start = count ? symbols[count - 1].start : 0;

	for (; count > 0 && symbols[count - 1].start == start; count--)
		if (symbols[count - 1].is_unsized || !covers(&symbols[count - 1], elf_vaddr))
			return 0;
	return start;
}

bool symbol_table_find(const struct symbol_table *table, uint64_t elf_vaddr,
		       uint64_t last_function_start, char symbol[SYMBOL_SIZE])
{
	if (!table)
		return false;

	const struct symbol *symbols = table->symbols.items;
	size_t count = symbol_table_count_up_to(table, elf_vaddr);
	const struct symbol *best = NULL;

	for (size_t back = 1; back <= count && back <= MAX_NESTED + MAX_ALIASES; back++) {
		const struct symbol *candidate = &symbols[count - back];
		char name[SYMBOL_SIZE];

		if (best && candidate->start != best->start)
			break;
		if (candidate->is_unsized && (candidate->start != symbols[count - 1].start ||
					      candidate->start < last_function_start))
			continue;
		if (!covers(candidate, elf_vaddr) ||
		    !elf_file_read_string(table->file,
					  table->strings.offset + candidate->name_offset, name,
					  sizeof(name)))
			continue;
		if (!best || compare_aliases(name, candidate->rank, symbol, best->rank) < 0) {
			best = candidate;
			memcpy(symbol, name, strlen(name) + 1);
		}
	}
	return best && elf_file_is_unchanged(table->file);
}

size_t symbol_table_count(const struct symbol_table *table)
{
	return table ? table->symbols.count : 0;
}

struct code_range symbol_table_range(const struct symbol_table *table, size_t index)
{
	const struct symbol *symbols = table->symbols.items, *symbol = &symbols[index];
	struct code_range range = { symbol->start, symbol->start + symbol->size };

	if (symbol->is_unsized) {
		size_t next = symbol_table_count_up_to(table, symbol->start);

		if (next < table->symbols.count && symbols[next].start < range.end)
			range.end = symbols[next].start;
	}
	return range;
}

bool symbol_table_is_sized(const struct symbol_table *table, size_t index)
{
	return !table->symbols.items[index].is_unsized;
}

bool symbol_table_name(const struct symbol_table *table, size_t index, char symbol[SYMBOL_SIZE])
{
	return elf_file_read_string(table->file,
				    table->strings.offset + table->symbols.items[index].name_offset,
				    symbol, SYMBOL_SIZE);
}

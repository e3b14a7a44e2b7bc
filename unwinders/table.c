#include "unwinders/table.h"

#include "binary/binary.h"
#include "binary/frame_section.h"
#include "unwinders/arch.h"
#include "unwinders/cfi.h"
#include "unwinders/go.h"
#include "unwinders/rule_cache.h"
#include "unwinders/sframe.h"

enum {
	MAX_SFRAME_BYTES = 64 << 20,
	CACHED_ROWS = 32,
	ROW_EXPRESSION_BYTES = 256,
};

struct cached_row {
	enum unwind_method method;
	struct unwind_row row;
	uint8_t expressions[ROW_EXPRESSION_BYTES];
};

struct unwind_table {
	struct rule_cache cache;
	struct binary *binary;
	const struct arch *arch;
	enum unwind_preference preference;
	uint64_t entry_code_size;
	struct code_range stacks_end; /* As unwind_table_end_stacks_in set it. */
	enum rule_kind stacks_end_kind;

	unsigned sframe_version; /* Zero if there is no usable section. */
	const Elf64_Phdr *sframe_segment;
	struct blob sframe_bytes; /* Read on first use. */
	struct sframe sframe;

	struct cached_row *rows; /* Made on first use. */
	size_t next_row;
};

const struct sframe *unwind_table_sframe(struct unwind_table *table)
{
	const Elf64_Phdr *segment = table->sframe_segment;

	if (table->sframe_version && !table->sframe_bytes.data &&
	    (elf_file_load(table->binary->file, segment->p_offset, segment->p_filesz,
			   MAX_SFRAME_BYTES, &table->sframe_bytes) < 0 ||
	     !sframe_init(&table->sframe, table->sframe_bytes.data, table->sframe_bytes.size,
			  segment->p_vaddr, table->arch)))
		table->sframe_version = 0;
	return table->sframe_version ? &table->sframe : NULL;
}

static bool find_frame_entry(struct unwind_table *table, uint64_t elf_vaddr,
			     struct frame_entry *out)
{
	return frame_section_find(table->binary->eh_frame, elf_vaddr, out) ||
	       frame_section_find(binary_debug_frame(table->binary), elf_vaddr, out);
}

/* Linkers write wrong SFrame rows for their stubs. */
static bool is_linker_stub(const struct elf_file *file, uint64_t elf_vaddr)
{
	const Elf64_Shdr *section = elf_file_code_section_at(file, elf_vaddr);

	return section && strncmp(elf_file_section_name(file, section), ".plt", 4) == 0;
}

static bool find_row(struct unwind_table *table, enum unwind_method method, uint64_t elf_vaddr,
		     struct unwind_row *out, struct code_range *function)
{
	if (method == METHOD_SFRAME)
		return unwind_table_sframe(table) &&
		       !is_linker_stub(table->binary->file, elf_vaddr) &&
		       sframe_find_row(&table->sframe, elf_vaddr, out) &&
		       sframe_function_range(&table->sframe, elf_vaddr, function);

	struct frame_entry entry;
	if (!find_frame_entry(table, elf_vaddr, &entry))
		return false;
	*function = (struct code_range){ entry.start, entry.start + entry.size };
	return cfi_find_row(&entry, table->arch, elf_vaddr, out);
}

static bool rule_from_row(struct unwind_table *table, enum unwind_method method, uint64_t pc,
			  bool is_return, struct unwind_rule *out)
{
	struct unwind_row row;
	struct code_range function;

	if (!find_row(table, method, pc - is_return, &row, &function))
		return false;
	*out = row_flatten(&row, table->arch);
	out->method = method;

	struct rule_site site = { .pc = pc,
				  .is_return = is_return,
				  .row = &row,
				  .is_first_row =
					  method == METHOD_DWARF && row.start == function.start,
				  .function_start = function.start,
				  .function_size = function.end - function.start };
	table->arch->audit_rule(table->binary->file, &site, out);
	return true;
}

/* Before version 3, assemblers wrote plain rows for frames that SFrame could not describe. */
static bool sframe_comes_first(const struct unwind_table *table)
{
	bool can_tell_stubs = table->binary->file->sections.count > 0;

	if (table->preference == PREFER_SFRAME || table->preference == PREFER_DWARF)
		return table->preference == PREFER_SFRAME;
	return table->sframe_version >= 3 && can_tell_stubs;
}

static struct unwind_rule make_rule(struct unwind_table *table, uint64_t pc, bool is_return)
{
	const struct elf_file *file = table->binary->file;
	uint64_t elf_vaddr = pc - is_return;
	struct unwind_rule seen = { 0 }, rule;

	if (table->arch->recognize(file, pc, is_return, &seen))
		return seen;
	if (elf_vaddr >= table->stacks_end.start && elf_vaddr < table->stacks_end.end)
		return (struct unwind_rule){ .kind = table->stacks_end_kind,
					     .method = METHOD_DWARF,
					     .flags = seen.flags };

	/* Go's CFI comes from its table, but leaves out frame pointers and stack switches. */
	bool sframe_first = sframe_comes_first(table);
	if (!go_find_rule(table->binary, pc, is_return, &rule) &&
	    !rule_from_row(table, sframe_first ? METHOD_SFRAME : METHOD_DWARF, pc, is_return,
			   &rule) &&
	    !rule_from_row(table, sframe_first ? METHOD_DWARF : METHOD_SFRAME, pc, is_return,
			   &rule))
		rule = table->arch->infer_rule(file, pc, is_return);

	rule.flags |= seen.flags;
	if (elf_vaddr - file->entry < table->entry_code_size)
		rule.flags |= RULE_ENTRY_CODE;
	return rule;
}

void unwind_table_end_stacks_in(struct unwind_table *table, struct code_range range,
				enum rule_kind kind)
{
	table->stacks_end = range;
	table->stacks_end_kind = kind;
}

bool unwind_table_rule(struct unwind_table *table, uint64_t pc, bool is_return,
		       struct unwind_rule *out)
{
	const struct unwind_rule *cached = rule_cache_find(&table->cache, pc, is_return);

	if (cached) {
		*out = *cached;
		return true;
	}

	*out = make_rule(table, pc, is_return);
	if (!elf_file_is_unchanged(table->binary->file))
		return false;
	rule_cache_add(&table->cache, pc, is_return, *out);
	return true;
}

void unwind_table_forget_rules(struct unwind_table *table, size_t min_bytes)
{
	struct rule_cache empty;

	if (table->cache.capacity * sizeof(*table->cache.rules) <= min_bytes ||
	    !rule_cache_init(&empty, table->cache.lowest_vaddr))
		return;
	rule_cache_deinit(&table->cache);
	table->cache = empty;
}

bool unwind_table_follows_system_call(const struct unwind_table *table, uint64_t pc)
{
	return table->arch->follows_system_call(table->binary->file, pc);
}

const struct rule_cache *unwind_table_cache(const struct unwind_table *table)
{
	return &table->cache;
}

static bool keep_expression(struct cached_row *cached, struct value_rule *rule, size_t *used)
{
	if (rule->kind != VALUE_IS_EXPRESSION && rule->kind != VALUE_AT_EXPRESSION)
		return true;
	if (rule->expression_size > sizeof(cached->expressions) - *used)
		return false;

	rule->expression =
		memcpy(cached->expressions + *used, rule->expression, rule->expression_size);
	*used += rule->expression_size;
	return true;
}

static bool make_row(struct unwind_table *table, enum unwind_method method, uint64_t pc,
		     bool is_return, struct unwind_row *out)
{
	const struct arch *arch = table->arch;
	struct code_range function;

	if (method != METHOD_FP)
		return find_row(table, method, pc - is_return, out, &function);
	if (!arch->infer_row || !arch->infer_row(table->binary->file, pc, is_return, out))
		return false;
	out->start = pc - is_return;
	out->end = out->start + 1;
	return true;
}

const struct unwind_row *unwind_table_row(struct unwind_table *table, enum unwind_method method,
					  uint64_t pc, bool is_return)
{
	uint64_t elf_vaddr = pc - is_return;

	if (!table->rows)
		table->rows = calloc(CACHED_ROWS, sizeof(*table->rows));
	if (!table->rows)
		return NULL;

	for (size_t i = 0; i < CACHED_ROWS; i++) {
		const struct cached_row *cached = &table->rows[i];

		if (cached->method == method && elf_vaddr >= cached->row.start &&
		    elf_vaddr < cached->row.end)
			return &cached->row;
	}

	struct cached_row *cached = &table->rows[table->next_row++ % CACHED_ROWS];
	size_t used = 0;
	bool found = make_row(table, method, pc, is_return, &cached->row) &&
		     keep_expression(cached, &cached->row.cfa, &used) &&
		     elf_file_is_unchanged(table->binary->file);
	for (size_t i = 0; found && i < REGISTER_COUNT; i++)
		found = keep_expression(cached, &cached->row.registers[i], &used);

	cached->method = found ? method : METHOD_COUNT;
	return found ? &cached->row : NULL;
}

const struct arch *unwind_table_arch(const struct unwind_table *table)
{
	return table->arch;
}

bool unwind_table_function_start(struct unwind_table *table, uint64_t elf_vaddr, uint64_t *out)
{
	uint64_t entry_point = table->binary->file->entry;
	struct frame_entry entry;

	if (find_frame_entry(table, elf_vaddr, &entry)) {
		*out = entry.start;
		return true;
	}
	if (elf_vaddr - entry_point < table->entry_code_size) {
		*out = entry_point;
		return true;
	}

	struct code_range function;
	if (!unwind_table_sframe(table) ||
	    !sframe_function_range(&table->sframe, elf_vaddr, &function))
		return false;
	*out = function.start;
	return true;
}

struct unwind_table *unwind_table_new(struct binary *binary, enum unwind_preference preference)
{
	const struct elf_file *file = binary->file;
	const struct arch *arch = arch_of_file(file);
	const Elf64_Phdr *first_load = elf_file_segment(file, PT_LOAD);
	SCOPED(unwind_table) struct unwind_table *table = calloc(1, sizeof(*table));

	if (!arch || !table ||
	    !rule_cache_init(&table->cache, first_load ? first_load->p_vaddr : 0))
		return NULL;

	table->binary = binary;
	table->arch = arch;
	table->preference = preference;
	table->entry_code_size = arch->entry_code_size(file);

	table->sframe_segment = elf_file_segment(file, PT_SFRAME);
	if (table->sframe_segment) {
		uint8_t header[SFRAME_HEADER_SIZE];
		size_t size = elf_file_read(file, table->sframe_segment->p_offset, header,
					    sizeof(header));

		table->sframe_version = sframe_version(header, size, arch);
	}
	return MOVE(table);
}

void unwind_table_free(struct unwind_table *table)
{
	if (!table)
		return;
	rule_cache_deinit(&table->cache);
	free(table->rows);
	blob_release(&table->sframe_bytes);
	free(table);
}

size_t unwind_table_memory(const struct unwind_table *table)
{
	return (table->cache.capacity + table->cache.by_sp_mask + 1) * sizeof(struct cached_rule) +
	       table->sframe_bytes.size + (table->rows ? CACHED_ROWS * sizeof(*table->rows) : 0);
}

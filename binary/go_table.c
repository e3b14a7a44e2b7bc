/* Layouts: pcHeader, _func and inlinedCall in the source of Go's runtime. */
#include "binary/go_table.h"

#include "binary/dynamic.h"
#include "binary/go_module.h"

#define MAGIC_GO_1_18 0xfffffff0U
#define MAGIC_GO_1_20 0xfffffff1U

enum {
	MAX_INDEX_BYTES = 32 << 20,
	MAX_SEARCHED_BYTES = 256 << 20,
	MAX_PROGRAM_BYTES = 256 << 10,
	INDEX_ENTRY_SIZE = 8,
	FLAG_SP_WRITE = 2,
	/* Places in a function's two arrays. */
	INLINED_CALL_PROGRAM = 2,
	INLINED_CALL_DATA = 3,
	/* A guess at the data's base is tried on this many calls, sought in this many functions. */
	TRIAL_CALLS = 16,
	MAX_TRIAL_FUNCTIONS = 2048,
};

struct go_table {
	const struct elf_file *file;
	bool has_start_line; /* Go 1.20 added it to each function and inlined call. */
	uint8_t instruction_quantum;
	uint64_t text_start;
	uint64_t header_vaddr;
	/* File offsets. */
	uint64_t header;
	uint64_t names;
	uint64_t units;
	uint64_t file_names;
	uint64_t programs;
	uint64_t functions;
	struct blob index; /* Pairs of start and record offset, and the end of the last function. */
	size_t count;
};

DEFINE_SCOPED(go_table, struct go_table, go_table_free)

static uint64_t find_module(const struct go_table *table)
{
	return go_module_find(table->file, table->header_vaddr,
			      table->header_vaddr + (table->names - table->header));
}

/* From Go 1.26 on the header's field is zero, and only the module has the address. */
static uint64_t find_text_start(const struct go_table *table, uint64_t field_offset)
{
	uint64_t stated = dynamic_pointer_at(table->file, table->header_vaddr + field_offset);

	return stated ?: go_module_pointer(table->file, find_module(table), GO_MODULE_TEXT);
}

static struct go_table *open_at(const struct elf_file *file, const Elf64_Shdr *section,
				uint64_t offset)
{
	uint8_t bytes[72];
	struct cursor cur = cursor_over(bytes, elf_file_read(file, offset, bytes, sizeof(bytes)));
	uint32_t magic = cursor_le32(&cur);
	uint16_t padding = cursor_le16(&cur);
	uint8_t quantum = cursor_u8(&cur);
	size_t word = cursor_u8(&cur);

	if ((magic != MAGIC_GO_1_18 && magic != MAGIC_GO_1_20) || padding || !quantum ||
	    word != elf_file_word_size(file))
		return NULL;

	SCOPED(go_table) struct go_table *table = calloc(1, sizeof(*table));
	if (!table)
		return NULL;

	table->file = file;
	table->header = offset;
	table->header_vaddr = section->sh_addr + (offset - section->sh_offset);
	table->has_start_line = magic == MAGIC_GO_1_20;
	table->instruction_quantum = quantum;
	table->count = cursor_unsigned(&cur, word);
	cursor_bytes(&cur, word); /* The number of source files. */
	size_t text_field = cur.offset;
	cursor_bytes(&cur, word);
	table->names = offset + cursor_unsigned(&cur, word);
	table->units = offset + cursor_unsigned(&cur, word);
	table->file_names = offset + cursor_unsigned(&cur, word);
	table->programs = offset + cursor_unsigned(&cur, word);
	table->functions = offset + cursor_unsigned(&cur, word);
	table->text_start = find_text_start(table, text_field);

	if (cur.failed || table->count > MAX_INDEX_BYTES / INDEX_ENTRY_SIZE ||
	    !elf_file_is_code(file, table->text_start) ||
	    elf_file_load(file, table->functions, table->count * INDEX_ENTRY_SIZE + 4,
			  MAX_INDEX_BYTES, &table->index) < 0)
		return NULL;
	return MOVE(table);
}

/* An external linker that makes a PIE merges the table into this section. */
static struct go_table *search_relocated_data(const struct elf_file *file)
{
	const Elf64_Shdr *section = elf_file_section(file, ".data.rel.ro");
	if (!section || section->sh_size > MAX_SEARCHED_BYTES)
		return NULL;

	uint8_t bytes[64 << 10];
	int tries_left = 64;
	for (uint64_t done = 0; done < section->sh_size && tries_left > 0; done += sizeof(bytes)) {
		uint64_t offset = section->sh_offset + done;
		struct cursor cur =
			cursor_over(bytes, elf_file_read(file, offset, bytes, sizeof(bytes)));

		while (cursor_remaining(&cur) && tries_left > 0) {
			uint64_t start = cursor_le64(&cur);
			if ((start & 0xfffffffffffe) != MAGIC_GO_1_18 || start >> 48 == 0)
				continue;

			struct go_table *table = open_at(file, section, offset + cur.offset - 8);
			if (table)
				return table;
			tries_left--;
		}
	}
	return NULL;
}

struct go_table *go_table_open(const struct elf_file *file)
{
	const Elf64_Shdr *section = elf_file_section(file, ".gopclntab");

	if (!section)
		section = elf_file_section(file, ".data.rel.ro.gopclntab");
	if (section)
		return open_at(file, section, section->sh_offset);
	return elf_file_section(file, ".go.buildinfo") ? search_relocated_data(file) : NULL;
}

void go_table_free(struct go_table *table)
{
	if (!table)
		return;
	blob_release(&table->index);
	free(table);
}

size_t go_table_memory(const struct go_table *table)
{
	return table ? table->index.size : 0;
}

static uint32_t index_word(const struct go_table *table, size_t entry, size_t field)
{
	struct cursor cur = cursor_over(table->index.data, table->index.size);

	cursor_seek(&cur, entry * INDEX_ENTRY_SIZE + field * 4);
	return cursor_le32(&cur);
}

bool go_table_range(const struct go_table *table, size_t index, struct code_range *out)
{
	if (!table || index >= table->count)
		return false;
	*out = (struct code_range){ table->text_start + index_word(table, index, 0),
				    table->text_start + index_word(table, index + 1, 0) };
	return true;
}

bool go_table_find(const struct go_table *table, uint64_t elf_vaddr, struct go_function *out)
{
	if (!table)
		return false;

	uint64_t wanted = elf_vaddr - table->text_start;
	size_t low = 0, high = table->count + 1;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (index_word(table, middle, 0) <= wanted)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == 0 || low > table->count)
		return false;

	uint8_t bytes[44];
	uint64_t record = table->functions + index_word(table, low - 1, 1);
	struct cursor cur =
		cursor_over(bytes, elf_file_read(table->file, record, bytes, sizeof(bytes)));
	uint32_t start = cursor_le32(&cur);
	struct go_function function = { .start = table->text_start + start };

	function.name_offset = cursor_le32(&cur);
	cursor_bytes(&cur, 8); /* Argument size and deferreturn. */
	function.sp_program = cursor_le32(&cur);
	function.file_program = cursor_le32(&cur);
	function.line_program = cursor_le32(&cur);
	function.program_count = cursor_le32(&cur);
	function.unit_offset = cursor_le32(&cur);
	function.start_line = table->has_start_line ? cursor_le32(&cur) : 0;
	cursor_u8(&cur); /* The function's ID. */
	function.writes_sp = cursor_u8(&cur) & FLAG_SP_WRITE;
	cursor_u8(&cur); /* Padding. */
	function.data_count = cursor_u8(&cur);
	function.arrays = record + cur.offset;
	if (cur.failed || start != index_word(table, low - 1, 0))
		return false;

	*out = function;
	return true;
}

/* A program is pairs of varints: a zig-zag change of the value, and the code that it holds for. */
static bool run_program(const struct go_table *table, uint32_t program, uint64_t code_offset,
			int32_t *out)
{
	enum {
		LONGEST_PAIR = 10
	};
	uint8_t bytes[512];
	uint32_t value = UINT32_MAX;
	uint64_t covered = 0;

	for (uint64_t done = 0; program && done < MAX_PROGRAM_BYTES;) {
		size_t count = elf_file_read(table->file, table->programs + program + done, bytes,
					     sizeof(bytes));
		struct cursor cur = cursor_over(bytes, count);

		do {
			uint32_t change = cursor_uleb(&cur);
			uint32_t length = cursor_uleb(&cur);

			if (cur.failed || (change == 0 && covered != 0))
				return false;
			value += (change >> 1) ^ -(change & 1);
			covered += (uint64_t)length * table->instruction_quantum;
			if (code_offset < covered) {
				*out = (int32_t)value;
				return true;
			}
		} while (cursor_remaining(&cur) >= LONGEST_PAIR);
		done += cur.offset;
	}
	return false;
}

bool go_table_name(const struct go_table *table, const struct go_function *function, char *out,
		   size_t size)
{
	return elf_file_read_string(table->file, table->names + function->name_offset, out, size);
}

bool go_table_frame_size(const struct go_table *table, const struct go_function *function,
			 uint64_t elf_vaddr, int32_t *out)
{
	return run_program(table, function->sp_program, elf_vaddr - function->start, out) &&
	       *out >= 0;
}

uint32_t go_table_line(const struct go_table *table, const struct go_function *function,
		       uint64_t elf_vaddr, char *file_name, size_t size)
{
	uint64_t code_offset = elf_vaddr - function->start;
	int32_t file_index, line;

	if (!run_program(table, function->file_program, code_offset, &file_index) ||
	    !run_program(table, function->line_program, code_offset, &line) || file_index < 0 ||
	    line < 0)
		return 0;

	uint64_t slot = table->units + 4 * ((uint64_t)function->unit_offset + file_index);
	uint64_t name_offset = table->file_names + elf_file_number(table->file, slot, 4);
	return elf_file_read_string(table->file, name_offset, file_name, size) ? line : 0;
}

/* Returns the call's place in the function's list of them, or -1 if none is inlined there. */
static int32_t inlined_call_index(const struct go_table *table, const struct go_function *function,
				  uint64_t elf_vaddr)
{
	int32_t index;

	if (function->program_count <= INLINED_CALL_PROGRAM ||
	    function->data_count <= INLINED_CALL_DATA)
		return -1;

	uint32_t program = elf_file_number(
		table->file, function->arrays + sizeof(uint32_t) * INLINED_CALL_PROGRAM, 4);
	return run_program(table, program, elf_vaddr - function->start, &index) ? index : -1;
}

static bool starts_a_name(const struct go_table *table, uint32_t name_offset)
{
	uint64_t offset = table->names + name_offset;

	return name_offset && offset < table->units && !elf_file_number(table->file, offset - 1, 1);
}

bool go_table_inlined_call(const struct go_table *table, uint64_t data_base,
			   const struct go_function *function, uint64_t elf_vaddr,
			   struct go_inlined_call *out)
{
	int32_t index = inlined_call_index(table, function, elf_vaddr);
	if (index < 0 || !data_base)
		return false;

	uint8_t bytes[20];
	size_t size = table->has_start_line ? 16 : 20;
	uint64_t slot =
		function->arrays + 4 * ((uint64_t)function->program_count + INLINED_CALL_DATA);
	uint64_t entry = data_base + elf_file_number(table->file, slot, 4) + index * size;
	struct cursor cur =
		cursor_over(bytes, elf_file_read_vaddr(table->file, entry, bytes, size));
	struct go_inlined_call call;

	cursor_seek(&cur, table->has_start_line ? 4 : 12);
	call.name_offset = cursor_le32(&cur);
	call.call_site = function->start + cursor_le32(&cur);
	call.start_line = table->has_start_line ? cursor_le32(&cur) : 0;

	/* A call's caller comes before it in the list. */
	if (cur.failed || !starts_a_name(table, call.name_offset) ||
	    inlined_call_index(table, function, call.call_site) >= index)
		return false;
	*out = call;
	return true;
}

bool go_table_inlined_name(const struct go_table *table, const struct go_inlined_call *call,
			   char *out, size_t size)
{
	return elf_file_read_string(table->file, table->names + call->name_offset, out, size);
}

/* Tries the middle of each function, and wants a sound entry wherever a call is inlined. */
static bool is_data_base(const struct go_table *table, uint64_t data_base)
{
	struct code_range range;
	int sound = 0;

	for (size_t i = 0;
	     sound < TRIAL_CALLS && i < MAX_TRIAL_FUNCTIONS && go_table_range(table, i, &range);
	     i++) {
		uint64_t middle = range.start + (range.end - range.start) / 2;
		struct go_function function;
		struct go_inlined_call call;

		if (!go_table_find(table, middle, &function) ||
		    inlined_call_index(table, &function, middle) < 0)
			continue;
		if (!go_table_inlined_call(table, data_base, &function, middle, &call) ||
		    call.call_site >= range.end)
			return false;
		sound++;
	}
	return sound > 0;
}

/* The table's magic number does not change with the module's layout, so each place is tried. */
uint64_t go_table_find_data_base(const struct go_table *table)
{
	uint64_t module = find_module(table);

	for (unsigned place = GO_MODULE_FIRST_DATA_BASE;
	     module && place <= GO_MODULE_LAST_DATA_BASE; place++) {
		uint64_t data_base = go_module_pointer(table->file, module, place);

		if (is_data_base(table, data_base))
			return data_base;
	}
	return 0;
}

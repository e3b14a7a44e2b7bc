#include "unwinders/sframe.h"

#include "binary/elf_file.h"
#include "unwinders/arch.h"

enum {
	MAGIC = 0xdee2,
	FLAG_SORTED = 1,
	FLAG_RELATIVE_STARTS = 4,
	KNOWN_FLAGS = 7,

	INFO_REPEATS = 1 << 4,
	INFO_SIGNAL_FRAME = 1 << 7,
	TYPE_DEFAULT = 0,
	TYPE_FLEX = 1,
	VERSION_1_REPEAT_SIZE = 16,

	CONTROL_REGISTER = 1,
	CONTROL_LOADS = 2,
	MAX_ROWS = 65535,
};

struct function {
	uint64_t start;
	uint32_t size;
	uint32_t row_count;
	uint8_t info;
	uint8_t type;
	uint8_t repeat_size;
	struct cursor rows;
};

struct raw_row {
	bool cfa_from_sp;
	size_t word_size;
	struct cursor words;
	uint64_t reach; /* Of the row, from the address that was sought. */
	uint64_t lead; /* How far before that address it starts. */
};

unsigned sframe_version(const uint8_t *header, size_t size, const struct arch *arch)
{
	struct cursor cur = cursor_over(header, size);
	uint16_t magic = cursor_le16(&cur);
	uint8_t version = cursor_u8(&cur);
	uint8_t flags = cursor_u8(&cur);
	uint8_t abi = cursor_u8(&cur);

	/* An unsorted section is several that a linker joined without understanding them. */
	bool usable = magic == MAGIC && version <= 3 && (flags & FLAG_SORTED) &&
		      !(flags & ~KNOWN_FLAGS) && abi == arch->sframe_abi;
	return usable ? version : 0;
}

static size_t descriptor_size(const struct sframe *sframe)
{
	static const uint8_t sizes[] = { [1] = 17, [2] = 20, [3] = 16 };

	return sizes[sframe->version];
}

bool sframe_init(struct sframe *sframe, const uint8_t *bytes, size_t size, uint64_t section_vaddr,
		 const struct arch *arch)
{
	struct sframe parsed = { .arch = arch,
				 .version = sframe_version(bytes, size, arch),
				 .section_vaddr = section_vaddr };
	struct cursor cur = cursor_over(bytes, size);

	cursor_seek(&cur, 3);
	parsed.starts_are_relative = cursor_u8(&cur) & FLAG_RELATIVE_STARTS;
	cursor_seek(&cur, 6);
	parsed.fixed_pc_offset = (int8_t)cursor_signed(&cur, 1);
	uint64_t header_size = SFRAME_HEADER_SIZE + cursor_u8(&cur);
	parsed.function_count = cursor_le32(&cur);
	cursor_le32(&cur); /* The number of rows. */
	uint32_t rows_size = cursor_le32(&cur);
	uint64_t functions_offset = header_size + cursor_le32(&cur);
	uint64_t rows_offset = header_size + cursor_le32(&cur);

	parsed.functions_vaddr = section_vaddr + functions_offset;
	cursor_seek(&cur, functions_offset);
	parsed.functions = cursor_take(&cur, parsed.function_count * descriptor_size(&parsed));
	cursor_seek(&cur, rows_offset);
	parsed.rows = cursor_take(&cur, rows_size);
	if (!parsed.version || cur.failed)
		return false;

	*sframe = parsed;
	return true;
}

/* Leaves the cursor after the field. */
static uint64_t read_start(const struct sframe *sframe, size_t index, struct cursor *cur)
{
	size_t offset = index * descriptor_size(sframe);
	uint64_t base = sframe->starts_are_relative ? sframe->functions_vaddr + offset :
						      sframe->section_vaddr;

	*cur = sframe->functions;
	cursor_seek(cur, offset);
	return base + cursor_signed(cur, sframe->version == 3 ? 8 : 4);
}

static bool find_function(const struct sframe *sframe, uint64_t elf_vaddr, struct function *out)
{
	struct cursor cur;
	size_t low = 0, high = sframe->function_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (read_start(sframe, middle, &cur) <= elf_vaddr)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == 0)
		return false;

	*out = (struct function){ .start = read_start(sframe, low - 1, &cur),
				  .rows = sframe->rows };
	out->size = cursor_le32(&cur);
	cursor_seek(&out->rows, cursor_le32(&cur));
	if (sframe->version == 3) {
		out->row_count = cursor_le16(&out->rows);
		out->info = cursor_u8(&out->rows);
		out->type = cursor_u8(&out->rows) & 0x1f;
		out->repeat_size = cursor_u8(&out->rows);
	} else {
		out->row_count = cursor_le32(&cur);
		out->info = cursor_u8(&cur) & ~INFO_SIGNAL_FRAME;
		out->repeat_size = sframe->version == 2 ? cursor_u8(&cur) : VERSION_1_REPEAT_SIZE;
	}
	return !cur.failed && !out->rows.failed && elf_vaddr - out->start < out->size;
}

static bool find_raw_row(struct function *function, uint64_t elf_vaddr, struct raw_row *out)
{
	uint64_t wanted = elf_vaddr - function->start;
	unsigned start_width = function->info & 0xf;
	uint64_t end = function->size;
	bool found = false;

	if (start_width > 2 || function->row_count > MAX_ROWS)
		return false;
	if (function->info & INFO_REPEATS) {
		if (function->repeat_size == 0)
			return false;
		wanted %= function->repeat_size;
		end = function->repeat_size;
	}

	for (uint32_t i = 0; i < function->row_count; i++) {
		uint64_t start = cursor_unsigned(&function->rows, 1U << start_width);
		uint8_t info = cursor_u8(&function->rows);
		size_t word_size = 1U << (info >> 5 & 3);
		struct cursor words = cursor_take(&function->rows, (info >> 1 & 0xf) * word_size);

		if (words.failed || word_size > 4)
			return false;
		if (start > wanted) {
			out->reach = start - wanted;
			break;
		}
		*out = (struct raw_row){ info & 1, word_size, words, end - wanted, wanted - start };
		found = true;
	}
	return found;
}

static struct value_rule slot_at(int64_t offset)
{
	return (struct value_rule){ .kind = VALUE_AT_SUM,
				    .base = BASE_CFA,
				    .offset = (int32_t)offset };
}

static void decode_default(const struct sframe *sframe, struct raw_row *raw, struct unwind_row *row)
{
	const struct arch *arch = sframe->arch;

	row->cfa = (struct value_rule){
		.kind = VALUE_IS_SUM,
		.base = raw->cfa_from_sp ? arch->sp : arch->fp,
		.offset = (int32_t)cursor_signed(&raw->words, raw->word_size),
	};
	if (!sframe->fixed_pc_offset && cursor_remaining(&raw->words))
		row->registers[arch->pc] = slot_at(cursor_signed(&raw->words, raw->word_size));
	if (cursor_remaining(&raw->words))
		row->registers[arch->fp] = slot_at(cursor_signed(&raw->words, raw->word_size));
}

/* A rule that is missing, or whose control word is 0, leaves the default in place. */
static void decode_flex_rule(struct raw_row *raw, struct value_rule *rule)
{
	uint64_t control =
		cursor_remaining(&raw->words) ? cursor_unsigned(&raw->words, raw->word_size) : 0;
	if (!control)
		return;

	uint8_t number = control >> 3 < REGISTER_COUNT ? control >> 3 : BASE_UNTRACKED;
	*rule = (struct value_rule){
		.kind = control & CONTROL_LOADS ? VALUE_AT_SUM : VALUE_IS_SUM,
		.base = control & CONTROL_REGISTER ? number : BASE_CFA,
		.offset = (int32_t)cursor_signed(&raw->words, raw->word_size),
	};
}

bool sframe_function_range(const struct sframe *sframe, uint64_t elf_vaddr, struct code_range *out)
{
	struct function function;

	if (!find_function(sframe, elf_vaddr, &function))
		return false;
	*out = (struct code_range){ function.start, function.start + function.size };
	return true;
}

bool sframe_find_row(const struct sframe *sframe, uint64_t elf_vaddr, struct unwind_row *out)
{
	const struct arch *arch = sframe->arch;
	struct function function;
	struct raw_row raw = { 0 };

	if (!find_function(sframe, elf_vaddr, &function) || (function.info & INFO_SIGNAL_FRAME) ||
	    function.type > TYPE_FLEX)
		return false;

	bool rowless_root =
		sframe->version == 3 && function.type == TYPE_DEFAULT && function.row_count == 0;
	if (!rowless_root && !find_raw_row(&function, elf_vaddr, &raw))
		return false;

	/* SFrame says nothing of the other registers, so none may pass for unchanged. */
	*out = (struct unwind_row){ .start = elf_vaddr, .end = elf_vaddr + 1 };
	/*
	 * A row may leave the return address in the link register. Checking that against the
	 * instructions needs the row's whole range.
	 */
	if (arch->link && raw.reach) {
		out->start -= raw.lead;
		out->end = elf_vaddr + raw.reach;
	}
	for (unsigned number = 0; number < arch->register_count; number++)
		if (number != arch->sp && number != arch->fp)
			out->registers[number].kind = VALUE_UNDEFINED;
	if (!cursor_remaining(&raw.words))
		return sframe->version > 1;

	struct value_rule unsaved =
		arch->link ? value_in_register(arch->link) : (struct value_rule){ 0 };
	out->registers[arch->pc] =
		sframe->fixed_pc_offset ? slot_at(sframe->fixed_pc_offset) : unsaved;
	if (function.type == TYPE_DEFAULT) {
		decode_default(sframe, &raw, out);
	} else {
		decode_flex_rule(&raw, &out->cfa);
		decode_flex_rule(&raw, &out->registers[arch->pc]);
		decode_flex_rule(&raw, &out->registers[arch->fp]);
	}
	return !raw.words.failed && out->cfa.kind != VALUE_UNSTATED;
}

uint64_t sframe_row_end(const struct sframe *sframe, uint64_t elf_vaddr)
{
	struct function function;
	struct raw_row raw;

	return find_function(sframe, elf_vaddr, &function) &&
			       find_raw_row(&function, elf_vaddr, &raw) ?
		       elf_vaddr + raw.reach :
		       0;
}

struct code_range sframe_function_at(const struct sframe *sframe, size_t index, uint32_t *rows)
{
	struct cursor cur;
	struct function function;
	uint64_t start = read_start(sframe, index, &cur);

	if (!find_function(sframe, start, &function))
		function = (struct function){ 0 };
	*rows = function.row_count;
	return (struct code_range){ start, start + function.size };
}

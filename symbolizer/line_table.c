/* Format: section 6.2 of DWARF 5. Versions 2 to 4 differ only in the header. */
#include "symbolizer/line_table.h"

#include <dwarf.h>

#include "base/array.h"
#include "base/scoped.h"
#include "base/sort.h"

enum {
	MAX_ROWS = 16 << 20,
	MAX_SEQUENCES = 4 << 20,
	LAST_OPCODE = 255,
};

struct line_program {
	struct cursor code;
	uint8_t instruction_size;
	int8_t line_base;
	uint8_t line_range;
	uint8_t first_special_opcode;
	const uint8_t *operand_counts; /* For each opcode from 1 up to the special ones. */
};

enum effect {
	EFFECT_NONE,
	EFFECT_ROW,
	EFFECT_END_OF_SEQUENCE,
};

static bool read_header(struct cursor *section, struct line_program *out)
{
	uint64_t size = cursor_le32(section);
	size_t offset_size = size == DWARF3_LENGTH_64_BIT ? 8 : 4;
	struct cursor unit = cursor_take(section, offset_size == 8 ? cursor_le64(section) : size);
	uint16_t version = cursor_le16(&unit);

	if (version >= 5)
		cursor_bytes(&unit, 2); /* The sizes of an address and a segment. */
	struct cursor header = cursor_take(&unit, cursor_unsigned(&unit, offset_size));
	out->code = unit;
	out->instruction_size = cursor_u8(&header);
	cursor_bytes(&header, version >= 4 ? 2 : 1); /* Operations in an instruction; is_stmt. */
	out->line_base = (int8_t)cursor_u8(&header);
	out->line_range = cursor_u8(&header);
	out->first_special_opcode = cursor_u8(&header);
	out->operand_counts = cursor_bytes(&header, (uint64_t)out->first_special_opcode - 1);
	return version >= 2 && version <= 5 && out->operand_counts && out->line_range;
}

static enum effect run_extended_opcode(struct cursor *code, struct line_row *row)
{
	struct cursor operands = cursor_take(code, cursor_uleb(code));
	uint8_t opcode = cursor_u8(&operands);

	if (opcode == DW_LNE_set_address)
		row->address = cursor_unsigned(&operands, cursor_remaining(&operands) >= 8 ? 8 : 4);
	return opcode == DW_LNE_end_sequence ? EFFECT_END_OF_SEQUENCE : EFFECT_NONE;
}

static uint64_t special_advance(const struct line_program *program, unsigned opcode)
{
	return (uint64_t)((opcode - program->first_special_opcode) / program->line_range) *
	       program->instruction_size;
}

static enum effect run_opcode(struct line_program *program, struct line_row *row)
{
	struct cursor *code = &program->code;
	uint8_t opcode = cursor_u8(code);

	if (opcode >= program->first_special_opcode) {
		row->address += special_advance(program, opcode);
		row->line += program->line_base +
			     (opcode - program->first_special_opcode) % program->line_range;
		return EFFECT_ROW;
	}
	switch (opcode) {
	case 0:
		return run_extended_opcode(code, row);
	case DW_LNS_copy:
		return EFFECT_ROW;
	case DW_LNS_advance_pc:
		row->address += cursor_uleb(code) * program->instruction_size;
		break;
	case DW_LNS_advance_line:
		row->line += (uint32_t)cursor_sleb(code);
		break;
	case DW_LNS_set_file:
		row->file = cursor_uleb(code);
		break;
	case DW_LNS_const_add_pc:
		row->address += special_advance(program, LAST_OPCODE);
		break;
	case DW_LNS_fixed_advance_pc:
		row->address += cursor_le16(code);
		break;
	default:
		for (unsigned left = program->operand_counts[opcode - 1]; left > 0; left--)
			cursor_uleb(code);
	}
	return EFFECT_NONE;
}

/* Returns false if there is no room, or the program ends before the sequence does. */
static bool read_sequence(struct line_table *table, struct line_program *program)
{
	struct line_sequence sequence = { .first_row = table->rows.count };
	struct line_row row = { .file = 1, .line = 1 };
	bool is_live = true;

	for (enum effect effect; (effect = run_opcode(program, &row)) != EFFECT_END_OF_SEQUENCE;) {
		if (program->code.failed)
			return false;
		/*
		 * A linker marks discarded code by starting its sequence at a tombstone address.
		 * Look before the first row too, which may come some way after it.
		 */
		if (!sequence.row_count && (row.address || effect == EFFECT_ROW))
			is_live &= !is_tombstone(row.address);
		if (effect != EFFECT_ROW || !is_live)
			continue;
		if (table->rows.count == MAX_ROWS || !vector_push(&table->rows, row))
			return false;
		sequence.row_count++;
	}
	if (!sequence.row_count)
		return true;

	sequence.start = table->rows.items[sequence.first_row].address;
	sequence.end = row.address;
	return sequence.start >= sequence.end || vector_push(&table->sequences, sequence);
}

void line_table_read(struct line_table *table, struct cursor *section)
{
	struct line_program program;

	table->sequences.count = table->rows.count = 0;
	if (!read_header(section, &program))
		return;
	while (read_sequence(table, &program))
		continue;
	if (!sort_by_key(table->sequences.items, table->sequences.count,
			 sizeof(struct line_sequence)))
		table->sequences.count = 0;
}

void line_table_deinit(struct line_table *table)
{
	vector_deinit(&table->sequences);
	vector_deinit(&table->rows);
}

size_t line_table_find(const struct line_table *table, uint64_t elf_vaddr,
		       struct line_row out[MAX_FOLDED_ROWS])
{
	const struct line_sequence *sequences = table->sequences.items;
	size_t end =
		count_keys_up_to(sequences, table->sequences.count, sizeof(*sequences), elf_vaddr);
	size_t first = end ? count_keys_up_to(sequences, end, sizeof(*sequences),
					      sequences[end - 1].start - 1) :
			     0;
	size_t count = 0;

	for (size_t i = first; i < end && count < MAX_FOLDED_ROWS; i++) {
		const struct line_row *rows = &table->rows.items[sequences[i].first_row];
		size_t before =
			count_keys_up_to(rows, sequences[i].row_count, sizeof(*rows), elf_vaddr);

		if (before && elf_vaddr < sequences[i].end)
			out[count++] = rows[before - 1];
	}
	return count;
}

static bool list_sequences(struct repeats *all, struct cursor section)
{
	SCOPED(line_table) struct line_table table = { 0 };

	while (cursor_remaining(&section)) {
		line_table_read(&table, &section);
		for (size_t i = 0; i < table.sequences.count; i++) {
			const struct line_sequence *sequence = &table.sequences.items[i];
			struct repeated_code code = {
				sequence->start, sequence->end,
				.first_line = table.rows.items[sequence->first_row].line
			};

			if (all->list.count == MAX_SEQUENCES || !vector_push(&all->list, code))
				return false;
		}
	}
	return true;
}

void repeats_read(struct repeats *repeats, struct cursor section)
{
	struct repeats all = { 0 };

	if (!list_sequences(&all, section) ||
	    !sort_by_key(all.list.items, all.list.count, sizeof(struct repeated_code)))
		all.list.count = 0;
	for (size_t first = 0, end = 0; first < all.list.count; first = end) {
		struct repeated_code code = all.list.items[first];

		for (; end < all.list.count && all.list.items[end].start == code.start; end++)
			code.lines_differ |= all.list.items[end].first_line != code.first_line;
		if (end - first > 1 && !vector_push(&repeats->list, code))
			break;
	}
	vector_deinit(&all.list);
}

const struct repeated_code *repeats_find(const struct repeats *repeats, uint64_t elf_vaddr)
{
	const struct repeated_code *list = repeats->list.items;
	size_t count = count_keys_up_to(list, repeats->list.count, sizeof(*list), elf_vaddr);

	return count && elf_vaddr < list[count - 1].end ? &list[count - 1] : NULL;
}

/* Encodings: Arm Architecture Reference Manual, "A64 instruction set encoding". */
#include "unwinders/aarch64/decode.h"

#include "base/cursor.h"
#include "unwinders/aarch64/aarch64.h"

static uint32_t field(uint32_t word, unsigned lowest, unsigned width)
{
	return word >> lowest & ((1U << width) - 1);
}

static int64_t signed_field(uint32_t word, unsigned lowest, unsigned width)
{
	int64_t sign = INT64_C(1) << (width - 1);

	return (field(word, lowest, width) ^ sign) - sign;
}

/* For a field in which 31 is not SP. */
static uint8_t register_or_zero(uint32_t word, unsigned lowest)
{
	return field(word, lowest, 5) == AARCH64_SP ? A64_ZERO : field(word, lowest, 5);
}

static uint32_t bit_of(unsigned number)
{
	return number == A64_ZERO ? 0 : 1U << number;
}

static struct a64_instruction writing(enum a64_operation operation, uint32_t word, bool may_be_sp)
{
	uint8_t target = may_be_sp ? field(word, 0, 5) : register_or_zero(word, 0);

	return (struct a64_instruction){ .operation = target == A64_ZERO ? A64_OTHER : operation,
					 .target = target,
					 .base = field(word, 5, 5),
					 .written = bit_of(target) };
}

static struct a64_instruction decode_immediate(uint32_t word)
{
	bool is_wide = field(word, 31, 1);
	unsigned kind = field(word, 29, 2), shift = 16 * field(word, 21, 2);
	struct a64_instruction out;

	switch (field(word, 23, 3)) {
	case 2: /* add, sub */
		out = writing(is_wide ? A64_ADD : A64_OTHER, word, !(kind & 1));
		out.operand = (int64_t)field(word, 10, 12) << 12 * field(word, 22, 1);
		out.operand = kind & 2 ? -out.operand : out.operand;
		return out;
	case 3: /* addg, subg */
	case 4: /* and, orr, eor */
		return writing(A64_OTHER, word, kind != 3);
	case 5: /* movn, movz, movk */
		out = writing(kind == 3 ? A64_INSERT : A64_CONSTANT, word, false);
		out.second = shift;
		out.operand = field(word, 5, 16);
		if (kind != 3)
			out.operand = (int64_t)((uint64_t)out.operand << shift);
		if (kind == 0)
			out.operand = is_wide ? ~out.operand : (uint32_t)~out.operand;
		return out;
	default:
		return writing(A64_OTHER, word, false);
	}
}

static struct a64_instruction decode_register(uint32_t word)
{
	struct a64_instruction out;

	/* ccmp and ccmn; rmif and setf; pacia, autia, xpaci and their kin. */
	if ((word & 0x1fe00000) == 0x1a400000 ||
	    ((word & 0x1fe00000) == 0x1a000000 && field(word, 10, 6)) ||
	    (word & 0xffff8000) == 0xdac10000)
		return (struct a64_instruction){ 0 };

	if ((word & 0xffe0ffe0) == 0xaa0003e0 && register_or_zero(word, 16) != A64_ZERO) { /* mov */
		out = writing(A64_ADD, word, false);
		out.base = field(word, 16, 5);
		return out;
	}

	bool is_extended_sum = (word & 0x3fe00000) == 0x0b200000;
	bool is_plain_sum = (word & 0xbfe0fc00) == 0x8b206000;
	out = writing(is_plain_sum ? A64_ADD_REGISTER : A64_OTHER, word, is_extended_sum);
	out.second = register_or_zero(word, 16);
	out.operand = field(word, 30, 1) ? -1 : 1;
	return out;
}

static struct a64_instruction going(enum a64_operation operation, int64_t instructions)
{
	return (struct a64_instruction){
		.operation = operation,
		.operand = instructions * A64_LENGTH,
		.written = operation == A64_CALL ? bit_of(AARCH64_LR) : 0,
	};
}

static struct a64_instruction decode_indirect_branch(uint32_t word)
{
	static const enum a64_operation operations[] = { A64_JUMP_REGISTER, A64_CALL, A64_RETURN };
	unsigned kind = field(word, 21, 3);
	struct a64_instruction out = going(kind < 3 ? operations[kind] : A64_TRAP, 0);

	/* retaa and retab have no field for their register. */
	out.base = kind == 2 && field(word, 11, 1) ? AARCH64_LR : register_or_zero(word, 5);
	if (out.operation == A64_JUMP_REGISTER && out.base == AARCH64_LR)
		out.operation = A64_RETURN;
	return out;
}

static struct a64_instruction decode_control(uint32_t word)
{
	if ((word & 0x7c000000) == 0x14000000)
		return going(field(word, 31, 1) ? A64_CALL : A64_JUMP, signed_field(word, 0, 26));
	if ((word & 0x7e000000) == 0x34000000 || (word & 0xff000000) == 0x54000000)
		return going(A64_BRANCH, signed_field(word, 5, 19));
	if ((word & 0x7e000000) == 0x36000000)
		return going(A64_BRANCH, signed_field(word, 5, 14));
	if ((word & 0xfe000000) == 0xd6000000)
		return decode_indirect_branch(word);
	if ((word & 0xffe0001f) == 0xd4000001) /* svc */
		return (struct a64_instruction){ .written = bit_of(AARCH64_X0) };
	if ((word & 0xffe00000) == 0xd5200000) /* mrs */
		return writing(A64_OTHER, word, false);
	return going((word & 0xffc00000) == 0xd5000000 ? A64_OTHER : A64_TRAP, 0);
}

enum indexing {
	POST_INDEX = 1,
	PRE_INDEX = 3,
};

static void set_address(struct a64_instruction *out, int64_t offset, unsigned indexing)
{
	out->operand = indexing == POST_INDEX ? 0 : offset;
	if (indexing == POST_INDEX || indexing == PRE_INDEX) {
		out->writeback = (int32_t)offset;
		out->written |= bit_of(out->base);
	}
}

static void decode_pair(uint32_t word, struct a64_instruction *out)
{
	bool is_vector = field(word, 26, 1), loads = field(word, 22, 1);
	unsigned size = field(word, 30, 2);
	unsigned scale = is_vector ? 4U << size : 4U << (size >> 1);

	if (!is_vector && size == 1 && !loads) /* stgp */
		scale = 16;
	out->is_pair = true;
	if (!is_vector && size == 2)
		out->operation = loads ? A64_LOAD : A64_STORE;
	if (!is_vector && loads)
		out->written = bit_of(out->target) | bit_of(out->second);
	set_address(out, signed_field(word, 15, 7) * scale, field(word, 23, 2));
}

static void decode_single(uint32_t word, struct a64_instruction *out)
{
	bool is_vector = field(word, 26, 1), is_scaled = field(word, 24, 1);
	bool has_offset = is_scaled || !field(word, 21, 1);
	bool is_atomic = !has_offset && field(word, 10, 2) != 2;
	unsigned size = field(word, 30, 2), kind = field(word, 22, 2);
	bool is_prefetch = size == 3 && kind == 2;

	if (!is_vector && (is_atomic || (kind && !is_prefetch)))
		out->written = bit_of(out->target);
	if (!is_vector && has_offset && size == 3 && kind < 2)
		out->operation = kind ? A64_LOAD : A64_STORE;
	if (is_scaled)
		out->operand = (int64_t)field(word, 10, 12) << size;
	else if (has_offset)
		set_address(out, signed_field(word, 12, 9), field(word, 10, 2));
}

static uint32_t written_by_exclusive(uint32_t word, const struct a64_instruction *instruction)
{
	bool is_ordered = field(word, 23, 1), loads = field(word, 22, 1);
	bool is_pair = field(word, 21, 1);
	uint32_t status = bit_of(register_or_zero(word, 16));

	if (is_pair && is_ordered) /* cas */
		return status;
	if (is_pair && !field(word, 31, 1)) /* casp */
		return status | (status << 1 & ~bit_of(AARCH64_SP));
	if (loads)
		return bit_of(instruction->target) | bit_of(instruction->second);
	return status;
}

static struct a64_instruction decode_memory(uint32_t word)
{
	struct a64_instruction out = { .target = register_or_zero(word, 0),
				       .second = register_or_zero(word, 10),
				       .base = field(word, 5, 5) };

	if ((word & 0x38000000) == 0x28000000)
		decode_pair(word, &out);
	else if ((word & 0x38000000) == 0x38000000)
		decode_single(word, &out);
	else if ((word & 0x3f000000) == 0x08000000)
		out.written = written_by_exclusive(word, &out);
	else if ((word & 0xbe800000) == 0x0c800000) /* ld1 to st4, post-indexed */
		out.written = bit_of(out.base);
	else if ((word & 0xff200000) == 0xd9200000 && field(word, 10, 2)) /* stg and its kin */
		set_address(&out, signed_field(word, 12, 9) * 16, field(word, 10, 2));
	else if (((word & 0x3f000000) == 0x18000000 && field(word, 30, 2) != 3) || /* ldr literal */
		 ((word & 0x3f000000) == 0x19000000 && field(word, 22, 2))) /* ldapur, ldg */
		out.written = bit_of(out.target);
	return out;
}

static bool moves_vector_to_register(uint32_t word)
{
	unsigned kind = field(word, 16, 3);

	if ((word & 0x5f20fc00) == 0x1e200000) /* fcvt and fmov */
		return kind != 2 && kind != 3 && kind != 7;
	if ((word & 0x5f200000) == 0x1e000000) /* fcvtz, to fixed point */
		return kind < 2;
	return (word & 0xbfe0ec00) == 0x0e002c00; /* smov, umov */
}

static struct a64_instruction decode_scalable(uint32_t word)
{
	bool adds_length = (word & 0xffa0f000) == 0x04205000; /* addvl, addpl */
	bool counts = (word & 0xfffff000) == 0x04bf5000 || (word & 0xff20e000) == 0x0420e000;

	if (adds_length || counts)
		return writing(A64_OTHER, word, adds_length);
	return (struct a64_instruction){ 0 };
}

struct a64_instruction a64_decode(uint32_t word)
{
	unsigned group = field(word, 25, 4);

	if ((group & 0xe) == 8)
		return decode_immediate(word);
	if ((group & 0xe) == 0xa)
		return decode_control(word);
	if ((group & 5) == 4)
		return decode_memory(word);
	if ((group & 7) == 5)
		return decode_register(word);
	if (group == 2)
		return decode_scalable(word);
	if ((group & 7) == 7 && moves_vector_to_register(word))
		return writing(A64_OTHER, word, false);

	bool is_matrix = group == 0 && field(word, 31, 1);
	return going((group & 7) == 7 || is_matrix ? A64_OTHER : A64_TRAP, 0);
}

uint32_t a64_word_at(struct a64_reader *reader, uint64_t elf_vaddr)
{
	uint64_t offset = elf_vaddr - reader->elf_vaddr;

	if (offset >= reader->size || reader->size - offset < A64_LENGTH) {
		reader->elf_vaddr = elf_vaddr;
		reader->size = elf_file_read_vaddr(reader->file, elf_vaddr, reader->bytes,
						   sizeof(reader->bytes));
		offset = 0;
	}

	struct cursor cur = cursor_over(reader->bytes + offset, reader->size - offset);
	return cursor_le32(&cur);
}

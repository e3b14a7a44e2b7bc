/* Opcodes: Intel's Software Developer's Manual, volume 2, appendix A. */
#include "unwinders/x86/decode.h"

#include "unwinders/x86/encoding.h"

enum {
	/* Operations that ModRM's middle field selects in opcodes 0x80 to 0x83. */
	ADD = 0,
	SUBTRACT = 5,
	COMPARE = 7,

	AX_AND_DX = 1 << X86_AX | 1 << X86_DX,
	STRING_REGISTERS = 1 << X86_AX | 1 << X86_CX | 1 << X86_SI | 1 << X86_DI,
};

/* NO_REGISTER has no bit. */
static uint16_t bit(unsigned number)
{
	return (uint16_t)(1U << number);
}

/* Without REX, numbers 4 to 7 are the second bytes of the first four registers. */
static uint16_t bit_of_byte(const struct x86_fields *fields, unsigned number)
{
	return bit(!fields->rex && number < 8 ? number & 3 : number);
}

/* In most pairs of opcodes, the even one works on bytes. */
static uint16_t bit_by_opcode(const struct x86_fields *fields, unsigned number)
{
	return fields->opcode & 1 ? bit(number) : bit_of_byte(fields, number);
}

static unsigned opcode_register(const struct x86_fields *fields)
{
	return (fields->opcode & 7) | (fields->rex & REX_B ? 8 : 0);
}

static uint16_t written_by_one_byte(const struct x86_fields *fields)
{
	unsigned operation = fields->reg & 7;

	switch (fields->opcode) {
	case 0x00 ... 0x37:
		if (fields->opcode & 4)
			return bit(X86_AX);
		return bit_by_opcode(fields, fields->opcode & 2 ? fields->reg : fields->rm);
	case 0x40 ... 0x4f:
	case 0x58 ... 0x5f:
	case 0xb8 ... 0xbf:
		return bit(opcode_register(fields));
	case 0x90 ... 0x97:
		return opcode_register(fields) ? bit(opcode_register(fields)) | bit(X86_AX) : 0;
	case 0xb0 ... 0xb7:
		return bit_of_byte(fields, opcode_register(fields));
	case 0x63:
	case 0x69:
	case 0x6b:
	case 0x8a ... 0x8b:
	case 0x8d:
		return bit_by_opcode(fields, fields->reg);
	case 0x80 ... 0x83:
		return operation == COMPARE ? 0 : bit_by_opcode(fields, fields->rm);
	case 0x86 ... 0x87:
		return bit_by_opcode(fields, fields->reg) | bit_by_opcode(fields, fields->rm);
	case 0x88 ... 0x89:
	case 0x8f:
	case 0xc0 ... 0xc1:
	case 0xc6 ... 0xc7:
	case 0xd0 ... 0xd3:
		return bit_by_opcode(fields, fields->rm);
	case 0x8c:
		return bit(fields->rm);
	case 0x98:
	case 0x9f ... 0xa1:
	case 0xcd:
		return bit(X86_AX);
	case 0x99:
		return bit(X86_DX);
	case 0xa4 ... 0xa7:
	case 0xaa ... 0xaf:
		return STRING_REGISTERS;
	case 0xe0 ... 0xe2:
		return bit(X86_CX);
	case 0xf6 ... 0xf7: /* test, test, not, neg; then multiplications and divisions. */
		if (operation < 2)
			return 0;
		return operation < 4 ? bit_by_opcode(fields, fields->rm) : AX_AND_DX;
	case 0xfe ... 0xff:
		return operation < 2 ? bit_by_opcode(fields, fields->rm) : 0;
	default:
		return 0;
	}
}

static uint16_t written_by_two_byte(const struct x86_fields *fields)
{
	bool is_vector = fields->vex_register != NO_REGISTER;

	switch (fields->opcode) {
	case 0x01: /* xgetbv, rdtscp and their kin */
	case 0x31:
		return AX_AND_DX | bit(X86_CX);
	case 0x05:
		return bit(X86_AX) | bit(X86_CX) | bit(X86_SYSCALL_FLAGS);
	case 0xa2:
		return AX_AND_DX | bit(X86_CX) | bit(X86_BX);
	case 0x40 ... 0x4f: /* With VEX, these and setcc are operations on masks. */
		return is_vector ? 0 : bit(fields->reg);
	case 0x90 ... 0x9f:
		if (is_vector)
			return fields->opcode == 0x93 ? bit(fields->reg) : 0;
		return bit_of_byte(fields, fields->rm);
	case 0x02 ... 0x03:
	case 0x2c ... 0x2d:
	case 0x50:
	case 0x78 ... 0x79:
	case 0xaf:
	case 0xb6 ... 0xb8:
	case 0xbc ... 0xbf:
	case 0xc5:
	case 0xd7:
		return bit(fields->reg);
	case 0x7e: /* With that prefix, it moves between vector registers. */
		return fields->has_f3_prefix ? 0 : bit(fields->rm);
	case 0xae: /* With that prefix rdfsbase and its kin; without it, fences. */
		return fields->has_f3_prefix ? bit(fields->rm) : 0;
	case 0xa4 ... 0xa5:
	case 0xab ... 0xad:
	case 0xb3:
	case 0xba ... 0xbb:
		return bit(fields->rm);
	case 0xb0 ... 0xb1:
	case 0xc7:
		return bit_by_opcode(fields, fields->rm) | AX_AND_DX;
	case 0xc0 ... 0xc1:
		return bit_by_opcode(fields, fields->reg) | bit_by_opcode(fields, fields->rm);
	case 0xc8 ... 0xcf:
		return bit(opcode_register(fields));
	default:
		return 0;
	}
}

static uint16_t written_by_three_byte(const struct x86_fields *fields)
{
	if (fields->map == MAP_0F3A && fields->opcode >= 0x14 && fields->opcode <= 0x17)
		return bit(fields->rm); /* pextr */
	if (fields->map == MAP_0F3A && (fields->opcode == 0x61 || fields->opcode == 0x63))
		return bit(X86_CX); /* Comparisons of strings. */
	if (fields->opcode < 0xf0 || fields->map > MAP_0F3A)
		return 0;
	if (fields->opcode == 0xf3) /* blsr and its kin */
		return bit(fields->vex_register);
	return bit(fields->reg) | (fields->opcode == 0xf6 ? bit(fields->vex_register) : 0);
}

/* Whether a move, a lea or arithmetic works on a whole register. */
static bool is_whole_word(const struct x86_fields *fields)
{
	return (fields->opcode & 1) &&
	       (fields->is_32_bit ? !fields->short_operands : fields->rex & REX_W);
}

static struct x86_move move_of(const struct x86_fields *fields)
{
	bool has_address = fields->base < NO_REGISTER, has_register = fields->rm != NO_REGISTER;
	unsigned operation = fields->reg & 7;

	if (fields->map != MAP_ONE_BYTE || !is_whole_word(fields))
		return (struct x86_move){ 0 };

	switch (fields->opcode) {
	case 0x81:
	case 0x83:
		if (has_register && (operation == ADD || operation == SUBTRACT))
			return (struct x86_move){ X86_COPY, fields->rm, fields->rm,
						  operation == ADD ? fields->immediate :
								     -fields->immediate };
		break;
	case 0x89:
		if (has_register)
			return (struct x86_move){ X86_COPY, fields->rm, fields->reg, 0 };
		if (has_address)
			return (struct x86_move){ X86_STORE, fields->reg, fields->base,
						  fields->displacement };
		break;
	case 0x8b:
		if (has_register)
			return (struct x86_move){ X86_COPY, fields->reg, fields->rm, 0 };
		__attribute__((fallthrough));
	case 0x8d:
		if (has_address)
			return (struct x86_move){ fields->opcode == 0x8b ? X86_LOAD : X86_COPY,
						  fields->reg, fields->base, fields->displacement };
		break;
	default:
		break;
	}
	return (struct x86_move){ 0 };
}

/* The effect of an instruction that is no push, pop or jump. */
static enum x86_effect classify_by_writes(const struct x86_fields *fields,
					  struct x86_instruction *out)
{
	const struct x86_move *move = &out->move;
	bool is_plain_copy = move->kind == X86_COPY && fields->opcode != 0x8d;

	if (is_plain_copy && move->reg == X86_FP && move->base == X86_SP)
		return X86_FP_FROM_SP;
	if (!(out->written & bit(X86_SP)))
		return out->written & bit(X86_FP) ? X86_CLOBBER : X86_PLAIN;
	if (fields->map != MAP_ONE_BYTE || !is_whole_word(fields))
		return X86_CLOBBER;

	out->operand = move->offset;
	if (move->kind == X86_COPY && (move->base == X86_SP || move->base == X86_FP))
		return move->base == X86_SP ? X86_ADJUST_SP : X86_SP_FROM_FP;
	return fields->opcode == 0x8b && fields->rm == NO_REGISTER ? X86_LOAD_SP : X86_SET_SP;
}

/* The PLT of position-independent i386 code finds the GOT in ebx. */
static bool is_global(const struct x86_fields *fields)
{
	return fields->base == GLOBAL ||
	       (fields->is_32_bit && fields->base == X86_BX && fields->has_long_displacement);
}

static enum x86_effect classify_group_5(const struct x86_fields *fields,
					struct x86_instruction *out)
{
	switch (fields->reg & 7) {
	case 2:
		return X86_CALL;
	case 4:
		return is_global(fields) ? X86_JUMP_GLOBAL : X86_JUMP;
	case 6:
		return is_global(fields) ? X86_PUSH_GLOBAL : X86_PUSH;
	case 0:
	case 1:
		return classify_by_writes(fields, out);
	default:
		return X86_TRAP;
	}
}

static enum x86_effect classify_one_byte(const struct x86_fields *fields,
					 struct x86_instruction *out)
{
	int64_t word = fields->is_32_bit ? 4 : 8;
	unsigned number = opcode_register(fields);

	switch (fields->opcode) {
	case 0x50 ... 0x57:
		out->move = (struct x86_move){ X86_STORE, number, X86_SP, -word };
		return number == X86_FP ? X86_PUSH_FP : X86_PUSH;
	case 0x68:
	case 0x6a:
	case 0x9c:
		return X86_PUSH;
	case 0x58 ... 0x5f:
		out->move = (struct x86_move){ X86_LOAD, number, X86_SP, 0 };
		out->operand = word;
		if (number == X86_SP)
			return X86_LOAD_SP;
		return number == X86_FP ? X86_POP_FP : X86_ADJUST_SP;
	case 0x8f:
	case 0x9d:
		out->operand = word;
		return X86_ADJUST_SP;
	case 0x06 ... 0x07: /* Pushes and pops of segment registers, pusha, popa and enter. */
	case 0x0e:
	case 0x16 ... 0x17:
	case 0x1e ... 0x1f:
	case 0x60 ... 0x61:
	case 0xc8:
		out->written = UINT16_MAX;
		return X86_CLOBBER;
	case 0xc9:
		return X86_SP_FROM_FP;
	case 0xc2:
	case 0xc3:
		return X86_RETURN;
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
		out->is_direct = true;
		return X86_BRANCH;
	case 0xe8:
	case 0xe9:
	case 0xeb:
		out->is_direct = true;
		return fields->opcode == 0xe8 ? X86_CALL : X86_JUMP;
	case 0x9a:
	case 0xea:
	case 0xca ... 0xcc:
	case 0xcf:
	case 0xf4:
		return X86_TRAP;
	case 0xff:
		return classify_group_5(fields, out);
	default:
		return classify_by_writes(fields, out);
	}
}

static enum x86_effect classify_two_byte(const struct x86_fields *fields,
					 struct x86_instruction *out)
{
	switch (fields->opcode) {
	case 0x80 ... 0x8f:
		out->is_direct = true;
		return X86_BRANCH;
	case 0x0b:
	case 0xb9:
	case 0xff:
		return X86_TRAP;
	case 0xa0 ... 0xa1: /* Pushes and pops of segment registers. */
	case 0xa8 ... 0xa9:
		out->written = bit(X86_SP);
		return X86_CLOBBER;
	default:
		return classify_by_writes(fields, out);
	}
}

bool x86_decode(const uint8_t *code, size_t size, size_t word_size, struct x86_instruction *out)
{
	struct x86_fields fields;

	if (!x86_read_fields(code, size, word_size, &fields))
		return false;

	*out = (struct x86_instruction){ .length = fields.length,
					 .operand = fields.immediate,
					 .move = move_of(&fields) };
	if (fields.map == MAP_ONE_BYTE) {
		out->written = written_by_one_byte(&fields);
		out->effect = classify_one_byte(&fields, out);
	} else if (fields.map == MAP_0F) {
		out->written = written_by_two_byte(&fields);
		out->effect = classify_two_byte(&fields, out);
	} else {
		out->written = written_by_three_byte(&fields);
		out->effect = classify_by_writes(&fields, out);
	}
	return true;
}

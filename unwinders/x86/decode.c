/* Encodings: Intel's Software Developer's Manual, volume 2, chapter 2 and appendix A. */
#include "unwinders/x86/decode.h"

#include "base/cursor.h"

/*
 * What follows each opcode: '.' nothing, 'm' ModRM, 'b' 'w' 'z' an immediate of 1, 2, or 2 or 4
 * bytes, 'B' 'Z' ModRM and such an immediate, 'v' an immediate of the operand's size, 'a' an
 * address, 'e' three bytes, 'T' ModRM and an immediate only for test; 'x' is no instruction.
 */
static const char one_byte_forms[] = "mmmmbzxxmmmmbzxx"
				     "mmmmbzxxmmmmbzxx"
				     "mmmmbzxxmmmmbzxx"
				     "mmmmbzxxmmmmbzxx"
				     "xxxxxxxxxxxxxxxx"
				     "................"
				     "xxxmxxxxzZbB...."
				     "bbbbbbbbbbbbbbbb"
				     "BZxBmmmmmmmmmmmm"
				     "..........x....."
				     "aaaa....bz......"
				     "bbbbbbbbvvvvvvvv"
				     "BBw.xxBZe.w..bx."
				     "mmmmxxx.mmmmmmmm"
				     "bbbbbbbbzzxb...."
				     "x.xx..TT......mm";
/* In 32-bit mode. 'p' is a far pointer. */
static const char legacy_one_byte_forms[] = "mmmmbz..mmmmbz.x"
					    "mmmmbz..mmmmbz.."
					    "mmmmbzx.mmmmbzx."
					    "mmmmbzx.mmmmbzx."
					    "................"
					    "................"
					    "..mmxxxxzZbB...."
					    "bbbbbbbbbbbbbbbb"
					    "BZBBmmmmmmmmmmmm"
					    "..........p....."
					    "aaaa....bz......"
					    "bbbbbbbbvvvvvvvv"
					    "BBw.mmBZe.w..b.."
					    "mmmmbbx.mmmmmmmm"
					    "bbbbbbbbzzpb...."
					    "x.xx..TT......mm";
static const char two_byte_forms[] = "mmmmx.....x.xm.B"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmxxxxmmmmmmmm"
				     "......x.xxxxxxxx"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "BBBBmmm.mmmmmmmm"
				     "zzzzzzzzzzzzzzzz"
				     "mmmmmmmmmmmmmmmm"
				     "...mBmmm...mBmmm"
				     "mmmmmmmmmmBmmmmm"
				     "mmBmBBBm........"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm";

enum {
	MAP_ONE_BYTE,
	MAP_0F,
	MAP_0F38,
	MAP_0F3A,
	MAP_XOP_8 = 8,
	MAP_XOP_A = 10,

	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8,

	/* Register numbers as instructions encode them. */
	BX = 3,
	SP = 4,
	FP = 5,
	NO_REGISTER = 16,
	GLOBAL = 17, /* As a base: rip, or in 32-bit mode none. */
};

struct fields {
	bool is_32_bit;
	bool short_operands;
	bool short_addresses;
	uint8_t rex;
	unsigned map;
	uint8_t opcode;
	unsigned vex_register;
	unsigned reg; /* ModRM's middle field: a register, or more of the opcode. */
	unsigned rm; /* The other operand, if it is a register. */
	unsigned base; /* If that operand is memory at just a register and a displacement. */
	bool has_long_displacement;
	int64_t displacement;
	int64_t immediate;
};

static uint8_t read_prefixes(struct cursor *cur, struct fields *fields)
{
	static const uint8_t legacy[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
					  0x66, 0x67, 0xf0, 0xf2, 0xf3 };

	for (;;) {
		uint8_t byte = cursor_u8(cur);

		if ((byte & 0xf0) == 0x40 && !fields->is_32_bit) {
			fields->rex = byte;
			continue;
		}
		if (!memchr(legacy, byte, sizeof(legacy)))
			return byte;
		fields->rex = 0;
		fields->short_operands |= byte == 0x66;
		fields->short_addresses |= byte == 0x67;
	}
}

/* AMD's XOP prefix is the opcode of pop, before what would be an invalid ModRM. */
static bool is_xop_prefix(struct cursor rest, uint8_t first)
{
	return first == 0x8f && (cursor_u8(&rest) & 0x1f) >= MAP_XOP_8;
}

/* In 32-bit mode these are also les, lds and bound, which take only memory. */
static bool is_vex_prefix(struct cursor rest, uint8_t first, const struct fields *fields)
{
	return (first == 0xc4 || first == 0xc5 || first == 0x62) &&
	       (!fields->is_32_bit || cursor_u8(&rest) >= 0xc0);
}

/* VEX, EVEX and XOP prefixes hold the map, and REX's bits inverted. */
static void read_vector_prefix(struct cursor *cur, uint8_t first, struct fields *fields)
{
	uint8_t second = cursor_u8(cur);
	uint8_t last = first == 0xc5 ? second : cursor_u8(cur);

	fields->rex = (uint8_t)~second >> 5 & (first == 0xc5 ? REX_R : REX_R | REX_X | REX_B);
	fields->map = first == 0xc5 ? MAP_0F : second & (first == 0x8f ? 0x1fU : 7U);
	fields->vex_register = (uint8_t)~last >> 3 & 0xf;
	cur->failed |= fields->map == MAP_ONE_BYTE;
	if (first == 0x62)
		cursor_u8(cur);
}

static char read_opcode(struct cursor *cur, struct fields *fields)
{
	uint8_t byte = read_prefixes(cur, fields);

	if (is_vex_prefix(*cur, byte, fields) || is_xop_prefix(*cur, byte)) {
		read_vector_prefix(cur, byte, fields);
		byte = cursor_u8(cur);
	} else if (byte == 0x0f) {
		fields->map = MAP_0F;
		byte = cursor_u8(cur);
		if (byte == 0x38 || byte == 0x3a) {
			fields->map = byte == 0x38 ? MAP_0F38 : MAP_0F3A;
			byte = cursor_u8(cur);
		}
	}

	fields->opcode = byte;
	if (fields->map == MAP_ONE_BYTE)
		return (fields->is_32_bit ? legacy_one_byte_forms : one_byte_forms)[byte];
	if (fields->map == MAP_0F)
		return two_byte_forms[byte];
	if (fields->map == MAP_XOP_A)
		return 'Z';
	return fields->map == MAP_0F3A || fields->map == MAP_XOP_8 ? 'B' : 'm';
}

static void read_modrm(struct cursor *cur, struct fields *fields)
{
	uint8_t modrm = cursor_u8(cur);
	/* Moves of control and debug registers take a register, whatever the mode says. */
	bool only_registers = fields->map == MAP_0F && (fields->opcode & 0xfc) == 0x20;
	unsigned mode = only_registers ? 3 : modrm >> 6;
	unsigned low = modrm & 7;
	unsigned high = fields->rex & REX_B ? 8 : 0;
	bool has_sib = low == SP;
	bool indexed = false;

	fields->reg = (modrm >> 3 & 7) | (fields->rex & REX_R ? 8 : 0);
	if (mode == 3) {
		fields->rm = low | high;
		return;
	}
	if (fields->is_32_bit && fields->short_addresses) {
		cursor_bytes(cur, mode == 0 && low == 6 ? 2 : mode);
		return;
	}
	if (has_sib) {
		uint8_t sib = cursor_u8(cur);

		indexed = (sib >> 3 & 7) != SP || (fields->rex & REX_X);
		low = sib & 7;
	}

	bool baseless = mode == 0 && low == FP;
	fields->has_long_displacement = mode == 2;
	if (mode != 0 || baseless)
		fields->displacement = cursor_signed(cur, mode == 1 ? 1 : 4);
	if (baseless && !has_sib)
		fields->base = GLOBAL;
	else if (!baseless && !indexed)
		fields->base = low | high;
}

static size_t immediate_size(char form, const struct fields *fields)
{
	size_t full = fields->short_operands && !(fields->rex & REX_W) ? 2 : 4;

	switch (form) {
	case 'b':
	case 'B':
		return 1;
	case 'w':
		return 2;
	case 'e':
		return 3;
	case 'z':
	case 'Z':
		return full;
	case 'v':
		return fields->rex & REX_W ? 8 : full;
	case 'a':
		return (fields->is_32_bit ? 4 : 8) >> fields->short_addresses;
	case 'p':
		return full + 2;
	case 'T':
		if ((fields->reg & 7) > 1)
			return 0;
		return fields->opcode & 1 ? full : 1;
	default:
		return 0;
	}
}

static enum x86_effect writes(unsigned number)
{
	return number == SP || number == FP ? X86_CLOBBER : X86_PLAIN;
}

/* Whether a move, a lea or arithmetic writes a whole register. Even opcodes work on bytes. */
static bool is_whole_word(const struct fields *fields)
{
	return fields->is_32_bit ? !fields->short_operands && (fields->opcode & 1) :
				   fields->rex & REX_W;
}

static int64_t word_of(const struct fields *fields)
{
	return fields->is_32_bit ? 4 : 8;
}

/* In an operation on bytes, number 4 may be ah. */
static enum x86_effect writes_integer(const struct fields *fields, unsigned number)
{
	return number == SP && is_whole_word(fields) ? X86_SET_SP : writes(number);
}

static enum x86_effect writes_either(const struct fields *fields)
{
	return writes(fields->reg) == X86_CLOBBER ? X86_CLOBBER : writes(fields->rm);
}

static unsigned opcode_register(const struct fields *fields)
{
	return (fields->opcode & 7) | (fields->rex & REX_B ? 8 : 0);
}

static enum x86_effect classify_move(const struct fields *fields, unsigned to, unsigned from)
{
	if (is_whole_word(fields) && to == FP && from == SP)
		return X86_FP_FROM_SP;
	if (!is_whole_word(fields) || to != SP)
		return writes(to);
	if (from == FP)
		return X86_SP_FROM_FP;
	return from == NO_REGISTER ? X86_LOAD_SP : X86_SET_SP;
}

static enum x86_effect classify_arithmetic(const struct fields *fields, struct x86_instruction *out)
{
	enum {
		ADD = 0,
		SUBTRACT = 5,
		COMPARE = 7
	};
	unsigned operation = fields->reg & 7;

	if (fields->rm == SP && is_whole_word(fields) &&
	    (operation == ADD || operation == SUBTRACT)) {
		out->operand = operation == ADD ? fields->immediate : -fields->immediate;
		return X86_ADJUST_SP;
	}
	return operation == COMPARE ? X86_PLAIN : writes_integer(fields, fields->rm);
}

static enum x86_effect classify_lea(const struct fields *fields, struct x86_instruction *out)
{
	if (fields->reg != SP || (fields->base != SP && fields->base != FP))
		return writes_integer(fields, fields->reg);
	out->operand = fields->displacement;
	return fields->base == SP ? X86_ADJUST_SP : X86_SP_FROM_FP;
}

/* The PLT of position-independent i386 code finds the GOT in ebx. */
static bool is_global(const struct fields *fields)
{
	return fields->base == GLOBAL ||
	       (fields->is_32_bit && fields->base == BX && fields->has_long_displacement);
}

static enum x86_effect classify_group_5(const struct fields *fields)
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
		return writes(fields->rm);
	default:
		return X86_TRAP;
	}
}

static enum x86_effect classify_stack_or_flow(const struct fields *fields,
					      struct x86_instruction *out)
{
	switch (fields->opcode) {
	case 0x50 ... 0x57:
		return opcode_register(fields) == FP ? X86_PUSH_FP : X86_PUSH;
	case 0x68:
	case 0x6a:
	case 0x9c:
		return X86_PUSH;
	case 0x58 ... 0x5f:
		out->operand = word_of(fields);
		if (opcode_register(fields) == SP)
			return X86_LOAD_SP;
		return opcode_register(fields) == FP ? X86_POP_FP : X86_ADJUST_SP;
	case 0x9d:
		out->operand = word_of(fields);
		return X86_ADJUST_SP;
	case 0x8f:
		out->operand = word_of(fields);
		return fields->rm == NO_REGISTER ? X86_ADJUST_SP : X86_CLOBBER;
	case 0x60 ... 0x61: /* pusha and popa */
	case 0xc8:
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
		return classify_group_5(fields);
	default:
		return writes_either(fields);
	}
}

static enum x86_effect classify_one_byte(const struct fields *fields, struct x86_instruction *out)
{
	switch (fields->opcode) {
	case 0x00 ... 0x37:
		if (fields->opcode < 0x20 && (fields->opcode & 6) == 6) /* Segment registers. */
			return X86_CLOBBER;
		return writes_integer(fields, fields->opcode & 2 ? fields->reg : fields->rm);
	case 0x38 ... 0x3f: /* cmp */
	case 0x84 ... 0x85: /* test */
	case 0xd8 ... 0xdf: /* x87 */
		return X86_PLAIN;
	case 0x80 ... 0x83:
		return classify_arithmetic(fields, out);
	case 0x88 ... 0x89:
		return classify_move(fields, fields->rm, fields->reg);
	case 0x8a ... 0x8b:
		return classify_move(fields, fields->reg, fields->rm);
	case 0x8d:
		return classify_lea(fields, out);
	case 0x40 ... 0x4f:
	case 0x90 ... 0x97:
	case 0xb0 ... 0xbf:
		return writes(opcode_register(fields));
	case 0xc0 ... 0xc1: /* In these, ModRM's middle field is no register. */
	case 0xc6 ... 0xc7:
	case 0xd0 ... 0xd3:
	case 0xf6 ... 0xf7:
	case 0xfe:
		return writes(fields->rm);
	default:
		return classify_stack_or_flow(fields, out);
	}
}

static enum x86_effect classify_two_byte(const struct fields *fields, struct x86_instruction *out)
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
		return X86_CLOBBER;
	case 0xc8 ... 0xcf:
		return writes(opcode_register(fields));
	case 0x10 ... 0x1f: /* Hints, and operations that write only vector registers. */
	case 0x28 ... 0x2b:
	case 0x2e ... 0x2f:
	case 0x51 ... 0x77:
	case 0x7f:
	case 0xc2:
	case 0xc6:
	case 0xd0 ... 0xd6:
	case 0xd8 ... 0xfe:
		return X86_PLAIN;
	default:
		return writes_either(fields);
	}
}

static enum x86_effect classify_three_byte(const struct fields *fields)
{
	bool extracts = fields->map == MAP_0F3A && fields->opcode >= 0x14 && fields->opcode <= 0x17;

	if (extracts)
		return writes(fields->rm);
	if (fields->opcode < 0xf0 && fields->map <= MAP_0F3A)
		return X86_PLAIN;
	return writes(fields->vex_register) == X86_CLOBBER ? X86_CLOBBER : writes_either(fields);
}

bool x86_decode(const uint8_t *code, size_t size, size_t word_size, struct x86_instruction *out)
{
	struct cursor cur =
		cursor_over(code, size < X86_MAX_INSTRUCTION ? size : X86_MAX_INSTRUCTION);
	struct fields fields = { .is_32_bit = word_size == 4,
				 .vex_register = NO_REGISTER,
				 .reg = NO_REGISTER,
				 .rm = NO_REGISTER,
				 .base = NO_REGISTER };
	char form = read_opcode(&cur, &fields);

	if (form == 'm' || form == 'B' || form == 'Z' || form == 'T')
		read_modrm(&cur, &fields);
	size_t immediate = immediate_size(form, &fields);
	if (immediate)
		fields.immediate = cursor_signed(&cur, immediate);
	if (form == 'x' || cur.failed)
		return false;

	*out = (struct x86_instruction){ .length = cur.offset, .operand = fields.immediate };
	if (fields.map == MAP_ONE_BYTE)
		out->effect = classify_one_byte(&fields, out);
	else if (fields.map == MAP_0F)
		out->effect = classify_two_byte(&fields, out);
	else
		out->effect = classify_three_byte(&fields);
	return true;
}

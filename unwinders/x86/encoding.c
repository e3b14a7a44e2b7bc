/* Encodings: Intel's Software Developer's Manual, volume 2, chapter 2 and appendix A. */
#include "unwinders/x86/encoding.h"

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

static uint8_t read_prefixes(struct cursor *cur, struct x86_fields *fields)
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
		fields->has_f3_prefix |= byte == 0xf3;
	}
}

/* AMD's XOP prefix is the opcode of pop, before what would be an invalid ModRM. */
static bool is_xop_prefix(struct cursor rest, uint8_t first)
{
	return first == 0x8f && (cursor_u8(&rest) & 0x1f) >= MAP_XOP_8;
}

/* In 32-bit mode these are also les, lds and bound, which take only memory. */
static bool is_vex_prefix(struct cursor rest, uint8_t first, const struct x86_fields *fields)
{
	return (first == 0xc4 || first == 0xc5 || first == 0x62) &&
	       (!fields->is_32_bit || cursor_u8(&rest) >= 0xc0);
}

/* VEX, EVEX and XOP prefixes hold the map, and REX's bits inverted. */
static void read_vector_prefix(struct cursor *cur, uint8_t first, struct x86_fields *fields)
{
	uint8_t second = cursor_u8(cur);
	uint8_t last = first == 0xc5 ? second : cursor_u8(cur);

	fields->rex = (uint8_t)~second >> 5 & (first == 0xc5 ? REX_R : REX_R | REX_X | REX_B);
	fields->map = first == 0xc5 ? MAP_0F : second & (first == 0x8f ? 0x1fU : 7U);
	fields->vex_register = (uint8_t)~last >> 3 & 0xf;
	fields->has_f3_prefix = (last & 3) == 2;
	cur->failed |= fields->map == MAP_ONE_BYTE;
	if (first == 0x62)
		cursor_u8(cur);
}

static char read_opcode(struct cursor *cur, struct x86_fields *fields)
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

static void read_modrm(struct cursor *cur, struct x86_fields *fields)
{
	uint8_t modrm = cursor_u8(cur);
	/* Moves of control and debug registers take a register, whatever the mode says. */
	bool only_registers = fields->map == MAP_0F && (fields->opcode & 0xfc) == 0x20;
	unsigned mode = only_registers ? 3 : modrm >> 6;
	unsigned low = modrm & 7;
	unsigned high = fields->rex & REX_B ? 8 : 0;
	bool has_sib = low == X86_SP;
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

		indexed = (sib >> 3 & 7) != X86_SP || (fields->rex & REX_X);
		low = sib & 7;
	}

	bool baseless = mode == 0 && low == X86_FP;
	fields->has_long_displacement = mode == 2;
	if (mode != 0 || baseless)
		fields->displacement = cursor_signed(cur, mode == 1 ? 1 : 4);
	if (baseless && !has_sib)
		fields->base = GLOBAL;
	else if (!baseless && !indexed)
		fields->base = low | high;
}

static size_t immediate_size(char form, const struct x86_fields *fields)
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

bool x86_read_fields(const uint8_t *code, size_t size, size_t word_size, struct x86_fields *out)
{
	struct cursor cur =
		cursor_over(code, size < X86_MAX_INSTRUCTION ? size : X86_MAX_INSTRUCTION);

	*out = (struct x86_fields){ .is_32_bit = word_size == 4,
				    .vex_register = NO_REGISTER,
				    .reg = NO_REGISTER,
				    .rm = NO_REGISTER,
				    .base = NO_REGISTER };
	char form = read_opcode(&cur, out);
	if (form == 'm' || form == 'B' || form == 'Z' || form == 'T')
		read_modrm(&cur, out);
	size_t immediate = immediate_size(form, out);
	if (immediate)
		out->immediate = cursor_signed(&cur, immediate);
	out->length = cur.offset;
	return form != 'x' && !cur.failed;
}

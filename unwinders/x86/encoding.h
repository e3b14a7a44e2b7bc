/* Splits an x86-64 or i386 instruction into its fields. decode.c gives them their meaning. */
#pragma once

#include "unwinders/x86/decode.h"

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

	NO_REGISTER = X86_REGISTER_COUNT,
	GLOBAL, /* As a base: rip, or in 32-bit mode none. */
};

struct x86_fields {
	size_t length;
	bool is_32_bit;
	bool short_operands;
	bool short_addresses;
	bool has_f3_prefix;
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

bool x86_read_fields(const uint8_t *code, size_t size, size_t word_size, struct x86_fields *out);

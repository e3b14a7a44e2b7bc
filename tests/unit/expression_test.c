#include <dwarf.h>

#include "tests/unit/support/unit.h"
#include "unwinders/expression.h"
#include "unwinders/x86/x86_64.h"

#define MINUS(number) DW_OP_const1s, 256 - (number)
#define LOWEST DW_OP_lit1, DW_OP_const1u, 63, DW_OP_shl
#define JUMP_BACK(distance) 256 - (distance), 0xff
#define FAILS(reason) .result = EVALUATION_##reason

enum {
	SP = 0x7000,
	PC = 0x100b,
	CFA = 0x9000,
};

static const struct expression_case {
	const char *name;
	struct bytes code;
	int64_t value;
	enum evaluation result;
} expressions[] = {
	{ "the CFA is pushed first", BYTES(DW_OP_plus_uconst, 8), .value = CFA + 8 },
	{ "unsigned constant", BYTES(DW_OP_const2u, 0xfe, 0xff), .value = 0xfffe },
	{ "signed constant", BYTES(DW_OP_const4s, 0xfe, 0xff, 0xff, 0xff), .value = -2 },
	{ "variable-length constants", BYTES(DW_OP_constu, 0x7f, DW_OP_consts, 0x7f, DW_OP_mul),
	  .value = -127 },
	{ "register", BYTES(DW_OP_bregx, 7, 0x78), .value = SP - 8 },
	{ "load", BYTES(DW_OP_breg7, 8, DW_OP_deref), .value = 0x1122334455667788 },
	{ "short load", BYTES(DW_OP_breg7, 8, DW_OP_deref_size, 2), .value = 0x7788 },
	{ "a PLT entry after its push",
	  BYTES(DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and, DW_OP_lit11, DW_OP_ge,
		DW_OP_lit3, DW_OP_shl, DW_OP_plus),
	  .value = SP + 16 },
	{ "order of operands", BYTES(DW_OP_lit7, DW_OP_lit2, DW_OP_minus), .value = 5 },
	{ "bits", BYTES(DW_OP_lit12, DW_OP_lit10, DW_OP_xor, DW_OP_lit3, DW_OP_or, DW_OP_not),
	  .value = ~7 },
	{ "signed division", BYTES(MINUS(7), DW_OP_lit2, DW_OP_div), .value = -3 },
	{ "division that overflows", BYTES(LOWEST, MINUS(1), DW_OP_div), .value = INT64_MIN },
	{ "remainder", BYTES(MINUS(7), DW_OP_abs, DW_OP_lit4, DW_OP_mod, DW_OP_neg), .value = -3 },
	{ "signed comparison", BYTES(MINUS(1), DW_OP_lit0, DW_OP_lt), .value = 1 },
	{ "wide shift", BYTES(MINUS(1), DW_OP_const1u, 64, DW_OP_shr), .value = 0 },
	{ "wide signed shift", BYTES(MINUS(9), DW_OP_const1u, 64, DW_OP_shra), .value = -1 },
	{ "swap", BYTES(DW_OP_lit7, DW_OP_lit2, DW_OP_swap, DW_OP_minus), .value = -5 },
	{ "rotate", BYTES(DW_OP_lit1, DW_OP_lit2, DW_OP_lit9, DW_OP_rot, DW_OP_minus, DW_OP_minus),
	  .value = 9 - (1 - 2) },
	{ "pick", BYTES(DW_OP_lit1, DW_OP_lit2, DW_OP_over, DW_OP_drop, DW_OP_pick, 2),
	  .value = CFA },
	{ "loop that ends",
	  BYTES(DW_OP_lit5, DW_OP_lit1, DW_OP_minus, DW_OP_dup, DW_OP_bra, JUMP_BACK(6)),
	  .value = 0 },
	{ "skip to the end", BYTES(DW_OP_skip, 1, 0, DW_OP_lit1), .value = CFA },
	{ "unknown register", BYTES(DW_OP_breg3, 0), FAILS(NEEDS_REGISTER) },
	{ "register past the last", BYTES(DW_OP_bregx, 71, 0), FAILS(NEEDS_REGISTER) },
	{ "load across the end", BYTES(DW_OP_breg7, 9, DW_OP_deref), FAILS(NEEDS_MEMORY) },
	{ "load of nine bytes", BYTES(DW_OP_breg7, 0, DW_OP_deref_size, 9), FAILS(INVALID) },
	{ "division by zero", BYTES(DW_OP_lit0, DW_OP_div), FAILS(INVALID) },
	{ "remainder by zero", BYTES(DW_OP_lit0, DW_OP_mod), FAILS(INVALID) },
	{ "endless loop", BYTES(DW_OP_skip, JUMP_BACK(3)), FAILS(INVALID) },
	{ "stack overflow", BYTES(DW_OP_dup, DW_OP_skip, JUMP_BACK(4)), FAILS(INVALID) },
	{ "stack underflow", BYTES(DW_OP_plus), FAILS(INVALID) },
	{ "no result", BYTES(DW_OP_drop), FAILS(INVALID) },
	{ "jump before the start", BYTES(DW_OP_skip, JUMP_BACK(4)), FAILS(INVALID) },
	{ "missing operand", BYTES(DW_OP_const2u, 1), FAILS(INVALID) },
	{ "not allowed in CFI", BYTES(DW_OP_dup, DW_OP_call_frame_cfa), FAILS(INVALID) },
};

static void check_expression(void **state)
{
	const struct expression_case *want = *state;
	const uint64_t words[] = { 0, 0x1122334455667788 }, cfa = CFA;
	struct snapshot snapshot = { .arch = &arch_x86_64,
				     .stack = { SP, sizeof(words), .bytes = (const void *)words } };
	uint64_t value = 0;

	registers_set(&snapshot.registers, X86_RSP, SP);
	registers_set(&snapshot.registers, X86_RIP, PC);
	assert_int_equal(expression_evaluate(want->code.data, want->code.size, &snapshot,
					     &snapshot.registers, &cfa, &value),
			 want->result);
	assert_int_equal(value, want->value);
}

int main(void)
{
	return RUN_TABLE(expressions, check_expression);
}

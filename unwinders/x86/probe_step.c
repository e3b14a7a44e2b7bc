/* What the kernel emulates is in its arch/x86/kernel/uprobes.c. */
#include "unwinders/probe_step.h"

#include "unwinders/x86/encoding.h"

enum {
	FLAG_STATES = 32
};

/* From the lowest, the bits of a state are the flags of carry, parity, zero, sign and overflow. */
static uint32_t states_that_take(unsigned condition)
{
	uint32_t states = 0;

	for (unsigned state = 0; state < FLAG_STATES; state++) {
		bool carry = state & 1, parity = state & 2, zero = state & 4, sign = state & 8;
		bool overflow = state & 16, less = sign != overflow;
		const bool holds[] = { overflow, carry,	 zero, carry || zero,
				       sign,	 parity, less, less || zero };

		states |= (uint32_t)(holds[condition / 2] != (condition & 1)) << state;
	}
	return states;
}

static enum probe_cost cost_of(const uint8_t *code, const struct x86_fields *fields)
{
	const uint8_t *opcode = code + (fields->rex && code[0] == fields->rex);
	bool is_branch = (code[0] & 0xf0) == 0x70 || (code[0] == 0x0f && (code[1] & 0xf0) == 0x80);
	bool is_push = (*opcode & 0xf8) == 0x50 && (!fields->rex || fields->rex == 0x41);

	/* A call is emulated too, but that would upset a shadow stack. */
	if (is_branch || is_push || code[0] == 0xe9 || code[0] == 0xeb)
		return PROBE_IS_EMULATED;
	if (fields->map != MAP_ONE_BYTE)
		return PROBE_IS_REFUSED;
	/* Only the common arithmetic, moves and jumps, and only with no prefix but REX. */
	switch (*opcode == fields->opcode || fields->opcode == 0xc3 ? fields->opcode : 0x0f) {
	case 0x00 ... 0x0b:
	case 0x10 ... 0x3f:
	case 0x50 ... 0x5f:
	case 0x80 ... 0x8b:
	case 0x8d:
	case 0xb8 ... 0xbf:
	case 0xc3:
	case 0xc7:
	case 0xc9:
	case 0xff:
		return PROBE_IS_STEPPED;
	default:
		return PROBE_IS_REFUSED;
	}
}

/* The ways in which compilers set a result of NULL or of -1. */
static struct probe_copy constant_of(const struct x86_fields *fields)
{
	struct probe_copy copy = { .target = fields->rm, .base = PROBE_CONSTANT };

	if (fields->map != MAP_ONE_BYTE || fields->rm == NO_REGISTER || fields->short_operands)
		return copy;
	if (fields->opcode == 0x31 || fields->opcode == 0x33) {
		copy.is_known = fields->reg == fields->rm;
	} else if (fields->rex & REX_W) {
		bool is_or = fields->opcode == 0x83 && (fields->reg & 7) == 1;

		copy.is_known = fields->opcode == 0xc7 || (is_or && fields->immediate == -1);
		copy.offset = fields->immediate;
	}
	return copy;
}

static struct probe_copy copy_of(const struct x86_instruction *instruction,
				 const struct x86_fields *fields)
{
	const struct x86_move *move = &instruction->move;

	if (move->kind == X86_COPY)
		return (struct probe_copy){ true, move->reg, move->base, move->offset };
	switch (instruction->effect) {
	case X86_PUSH:
	case X86_PUSH_FP:
	case X86_PUSH_GLOBAL:
		return (struct probe_copy){ true, X86_SP, X86_SP, -8 };
	case X86_ADJUST_SP:
	case X86_POP_FP:
		return (struct probe_copy){ true, X86_SP, X86_SP, instruction->operand };
	case X86_SP_FROM_FP: /* leave */
		return (struct probe_copy){ true, X86_SP, X86_FP, 8 };
	default:
		return constant_of(fields);
	}
}

static enum probe_flow flow_of(const struct x86_instruction *instruction)
{
	switch (instruction->effect) {
	case X86_CALL:
		return PROBE_CALLS;
	case X86_RETURN:
		return PROBE_RETURNS;
	case X86_BRANCH:
		return PROBE_BRANCHES;
	case X86_JUMP:
		return instruction->is_direct ? PROBE_JUMPS : PROBE_JUMPS_AWAY;
	case X86_JUMP_GLOBAL:
		return PROBE_JUMPS_AWAY;
	case X86_TRAP:
		return PROBE_IS_LOST;
	default:
		return PROBE_GOES_ON;
	}
}

static struct probe_step step_at(const struct elf_file *file, uint64_t elf_vaddr)
{
	uint8_t code[X86_MAX_INSTRUCTION] = { 0 };
	size_t size = elf_file_read_vaddr(file, elf_vaddr, code, sizeof(code));
	struct x86_instruction instruction;
	struct x86_fields fields;

	if (!x86_decode(code, size, sizeof(uint64_t), &instruction) ||
	    !x86_read_fields(code, size, sizeof(uint64_t), &fields))
		return (struct probe_step){ .flow = PROBE_IS_LOST };

	struct probe_step step = { instruction.length,
				   flow_of(&instruction),
				   cost_of(code, &fields),
				   elf_vaddr + instruction.length + instruction.operand,
				   .is_padding =
					   fields.opcode == (fields.map == MAP_0F ? 0x1f : 0x90),
				   .written = instruction.written,
				   .copy = copy_of(&instruction, &fields) };
	if (fields.map == MAP_ONE_BYTE && fields.opcode == 0xc9)
		step.written |= 1 << X86_FP;
	if (fields.map == MAP_0F && fields.opcode == 0x05) /* syscall */
		step.flow = PROBE_CALLS;
	if (step.flow == PROBE_BRANCHES && step.cost == PROBE_IS_EMULATED)
		step.taken_flags = states_that_take(fields.opcode & 15);
	return step;
}

const struct probe_machine probe_machine_x86_64 = {
	.sp = X86_SP,
	.result = X86_AX,
	.arguments = { X86_DI, X86_SI, X86_DX, X86_CX },
	.kept_by_calls = 1 << X86_BX | 1 << X86_SP | 1 << X86_FP | 0xf << 12, /* r12 to r15 */
	.saved_words = (const uint8_t[PROBE_REGISTERS]){ 10, 11, 12, 5, 19, 4, 13, 14, 9, 8, 7, 6,
							 3, 2, 1, 0 },
	.step = step_at,
};

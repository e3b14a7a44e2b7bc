/* What the kernel emulates is in its arch/arm64/kernel/probes/decode-insn.c. */
#include "unwinders/probe_step.h"

#include "unwinders/aarch64/aarch64.h"
#include "unwinders/aarch64/decode.h"

#define PLAIN_RETURN 0xd65f03c0
#define NO_OPERATION 0xd503201f
#define SYSTEM_CALL 0xd4000001

static enum probe_cost cost_of_other(uint32_t word)
{
	bool is_arithmetic = (word >> 26 & 7) == 4 || (word >> 25 & 7) == 5;

	if ((word & 0x1f000000) == 0x10000000) /* adr and adrp */
		return PROBE_IS_EMULATED;
	return is_arithmetic ? PROBE_IS_STEPPED : PROBE_IS_REFUSED;
}

static struct probe_step step_at(const struct elf_file *file, uint64_t elf_vaddr)
{
	uint32_t word = elf_file_number_at(file, elf_vaddr, A64_LENGTH);
	struct a64_instruction instruction = a64_decode(word);
	struct probe_step step = { A64_LENGTH, .destination = elf_vaddr + instruction.operand,
				   .is_padding = word == NO_OPERATION,
				   .written = instruction.written };

	switch (instruction.operation) {
	case A64_ADD:
		step.copy = (struct probe_copy){ true, instruction.target, instruction.base,
						 instruction.operand };
		step.cost = PROBE_IS_STEPPED;
		break;
	case A64_LOAD:
	case A64_STORE:
		step.copy = (struct probe_copy){ instruction.writeback, instruction.base,
						 instruction.base, instruction.writeback };
		step.cost = PROBE_IS_STEPPED;
		break;
	case A64_CALL:
		step.flow = PROBE_CALLS;
		break;
	case A64_BRANCH:
	case A64_JUMP:
		step.flow = instruction.operation == A64_JUMP ? PROBE_JUMPS : PROBE_BRANCHES;
		step.cost = PROBE_IS_EMULATED;
		break;
	case A64_RETURN:
		step.flow = PROBE_RETURNS;
		step.cost = word == PLAIN_RETURN ? PROBE_IS_EMULATED : PROBE_IS_REFUSED;
		break;
	case A64_JUMP_REGISTER:
		step.flow = PROBE_JUMPS_AWAY;
		break;
	case A64_TRAP:
		step.flow = PROBE_IS_LOST;
		break;
	default:
		step.cost = cost_of_other(word);
		step.flow = (word & 0xffe0001f) == SYSTEM_CALL ? PROBE_CALLS : PROBE_GOES_ON;
		break;
	}
	return step;
}

const struct probe_machine probe_machine_aarch64 = {
	.sp = AARCH64_SP,
	.result = AARCH64_X0,
	.arguments = { 0, 1, 2, 3 },
	.kept_by_calls = 0x7ffU << 19 | 1U << AARCH64_SP, /* x19 to x29 */
	.step = step_at,
};

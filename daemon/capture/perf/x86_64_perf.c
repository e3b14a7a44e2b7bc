#include <asm/perf_regs.h>
#include <linux/perf_event.h>

#include "bpf/machine.h"
#include "daemon/capture/perf/perf_registers.h"

enum {
	REGISTER_AX = 0,
	REGISTER_CX = 2,
};

const uint64_t perf_register_mask = ((1 << (PERF_REG_X86_IP + 1)) - 1) | 0xff << PERF_REG_X86_R8;

void perf_registers_read(const uint64_t *values, uint64_t abi, bool in_kernel, bool has_stack,
			 struct sample *out)
{
	/* Of ax, bx, cx, dx, si, di, bp, sp, ip, and r8 to r15. */
	static const uint8_t dwarf_numbers[] = { 0, 3, 2,  1,  4,  5,  6,  7, 16,
						 8, 9, 10, 11, 12, 13, 14, 15 };

	(void)has_stack;
	for (unsigned i = 0; i < sizeof(dwarf_numbers); i++)
		out->registers[dwarf_numbers[i]] = values[i];
	if (abi == PERF_SAMPLE_REGS_ABI_32)
		out->flags |= SAMPLE_IS_32_BIT;
	/*
	 * perf does not tell why the kernel was entered, but `syscall` leaves its return in rcx.
	 * That is only a guess, which the unwinder checks against the code.
	 */
	if (in_kernel && (abi == PERF_SAMPLE_REGS_ABI_32 ?
				  i386_awaits_result(out->registers[REGISTER_AX]) :
				  out->registers[REGISTER_CX] == out->registers[REGISTER_PC]))
		out->flags |= SAMPLE_IN_SYSTEM_CALL;
}

#include <linux/perf_event.h>
#include <string.h>

#include "daemon/capture/perf/perf_registers.h"

enum {
	REGISTERS = 33, /* x0 to x30, sp and pc: perf's order is DWARF's. */
	REGISTER_CALL_NUMBER = 8,
	REGISTER_LINK = 30,
	REGISTER_PC = 32,
	SIGNAL_RETURN_BYTES = 8,
	CALL_EXIT = 93,
	CALL_EXIT_GROUP = 94,
	CALL_RT_SIGRETURN = 139,
	CALL_EXECVE = 221,
	CALL_EXECVEAT = 281,
};

const uint64_t perf_register_mask = (UINT64_C(1) << REGISTERS) - 1;

/* No register tells why the kernel was entered, but the calls that do not return have signs. */
static bool is_in_last_call(const uint64_t *values, bool has_stack)
{
	uint64_t call = values[REGISTER_CALL_NUMBER];

	if (call == CALL_RT_SIGRETURN)
		return values[REGISTER_PC] == values[REGISTER_LINK] + SIGNAL_RETURN_BYTES;
	return !has_stack && (call == CALL_EXIT || call == CALL_EXIT_GROUP || call == CALL_EXECVE ||
			      call == CALL_EXECVEAT);
}

void perf_registers_read(const uint64_t *values, uint64_t abi, bool in_kernel, bool has_stack,
			 struct sample *out)
{
	memcpy(out->registers, values, REGISTERS * sizeof(*values));
	if (abi == PERF_SAMPLE_REGS_ABI_32)
		out->flags |= SAMPLE_IS_32_BIT;
	else if (in_kernel && is_in_last_call(values, has_stack))
		out->flags |= SAMPLE_IN_SYSTEM_CALL;
}

/* An i386 program under an x86-64 tracer. Its registers are in the host's order, as BPF's are. */
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "tests/oracle/cpu.h"
#include "tests/oracle/memory.h"

enum {
	SYSTEM_CALL_LENGTH = 2,
	MAX_PREFIXES = 14,
	/* From a handler's SP, without and with SA_SIGINFO. */
	OLD_SAVED_PC_OFFSET = 64,
	SAVED_PC_OFFSET = 220,
	/* Words of struct user_regs_struct. */
	GS_BASE_SLOT = 22,
	SLOT_COUNT = 27,
};

enum {
	RAX = 0,
	RDX = 1,
	RBX = 3,
	RSP = 7,
	RIP = 16
};

static const uint8_t slots[] = { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16 };

const struct cpu cpu = { .is_32_bit = true,
			 .call_bytes = 4,
			 .context_entry = INSTRUCTION_RETURN,
			 .breakpoint = 0xcc,
			 .breakpoint_mask = 0xff };

bool cpu_read_state(pid_t tid, struct cpu_state *out)
{
	uint64_t set[SLOT_COUNT];

	if (!request(PTRACE_GETREGS, tid, 0, (uint64_t)set))
		return false;
	*out = (struct cpu_state){ .pc = set[slots[RIP]],
				   .sp = set[slots[RSP]],
				   .thread_pointer = set[GS_BASE_SLOT] };
	for (size_t i = 0; i < sizeof(slots); i++)
		out->registers[i] = (uint32_t)set[slots[i]];
	return true;
}

void cpu_set_pc(pid_t tid, uint64_t pc)
{
	request(PTRACE_POKEUSER, tid, slots[RIP] * sizeof(pc), pc);
}

enum step_kind cpu_instruction_at(pid_t tid, uint64_t pc)
{
	uint8_t code[MAX_PREFIXES + 2] = { 0 };
	size_t at = 0;

	read_memory(tid, pc, code, sizeof(code));
	while (at < MAX_PREFIXES && code[at] &&
	       strchr("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf2\xf3", code[at]))
		at++;

	uint8_t opcode = code[at], next = code[at + 1];
	unsigned middle = next >> 3 & 7;
	if (opcode == 0xe8 || (opcode == 0xff && middle == 2))
		return INSTRUCTION_CALL;
	if (opcode == 0xc3 || opcode == 0xc2)
		return INSTRUCTION_RETURN;
	if (opcode == 0xff && middle == 4)
		return INSTRUCTION_INDIRECT_JUMP;
	if (opcode == 0x8b && middle == 4 && next < 0xc0)
		return INSTRUCTION_LOAD_SP;
	if ((opcode == 0x0f && (next == 0x05 || next == 0x34)) || (opcode == 0xcd && next == 0x80))
		return INSTRUCTION_SYSTEM_CALL;
	return INSTRUCTION_OTHER;
}

bool cpu_emulate(pid_t tid, enum step_kind kind, const struct cpu_state *state)
{
	(void)tid, (void)kind, (void)state;
	return false;
}

uint64_t cpu_return_address(pid_t tid, const struct cpu_state *state)
{
	return (uint32_t)peek_word(tid, state->sp);
}

/* Code learns its address by calling the next instruction: a pop, or in glibc's mpn code a lea. */
bool cpu_is_false_call(pid_t tid, uint64_t return_address)
{
	uint64_t code = peek_word(tid, return_address - 5);
	uint8_t next = code >> 40;

	return (code & 0xffffffffff) == 0xe8 && ((next & 0xf8) == 0x58 || next == 0x8d);
}

uint64_t cpu_pending_return(const struct cpu_state *state)
{
	(void)state;
	return 0;
}

/* Those that the tracer looks for get the host's numbers, and the rest none. */
struct system_call cpu_system_call(const struct cpu_state *before, const struct cpu_state *after)
{
	static const uint16_t host_numbers[] = {
		[91] = SYS_munmap,	  [119] = SYS_rt_sigreturn, [125] = SYS_mprotect,
		[173] = SYS_rt_sigreturn, [186] = SYS_sigaltstack,  [192] = SYS_mmap,
	};
	uint64_t number = before->registers[RAX];

	return (struct system_call){ number <= 192 ? host_numbers[number] : 0,
				     before->registers[RBX], after->registers[RAX] };
}

struct cpu_state cpu_enter_kernel(struct cpu_state state)
{
	state.registers[RIP] = state.pc += SYSTEM_CALL_LENGTH;
	state.registers[RAX] = -ENOSYS;
	return state;
}

uint64_t cpu_interrupted_pc(pid_t tid, int signal, const struct cpu_state *before,
			    const struct cpu_state *after)
{
	if (after->registers[RAX] != (unsigned)signal)
		return 0;

	uint64_t offset = after->registers[RDX] ? SAVED_PC_OFFSET : OLD_SAVED_PC_OFFSET;
	uint64_t pc = (uint32_t)peek_word(tid, after->sp + offset);
	return pc == before->pc || pc == before->pc - SYSTEM_CALL_LENGTH ? pc : 0;
}

void cpu_start(pid_t tid, uint64_t pc, uint64_t sp)
{
	for (size_t i = 0; i < RIP; i++)
		request(PTRACE_POKEUSER, tid, slots[i] * sizeof(sp), i == RSP ? sp : 0);
	cpu_set_pc(tid, pc);
}

#include <errno.h>
#include <string.h>

#include "tests/oracle/cpu.h"
#include "tests/oracle/memory.h"

enum {
	SYSTEM_CALL_LENGTH = 2,
	MAX_PREFIXES = 14,
	SAVED_PC_OFFSET = 168, /* In a ucontext. */
	/* Words of struct user_regs_struct. */
	FS_BASE_SLOT = 21,
	SLOT_COUNT = 27,
};

enum {
	RAX = 0,
	RDX = 1,
	RCX = 2,
	RDI = 5,
	RSP = 7,
	RIP = 16
};

static const uint8_t slots[] = { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16 };

const struct cpu cpu = { .call_bytes = 8,
			 .context_entry = INSTRUCTION_RETURN,
			 .breakpoint = 0xcc,
			 .breakpoint_mask = 0xff };

bool cpu_read_state(pid_t tid, struct cpu_state *out)
{
	uint64_t set[SLOT_COUNT];

	if (!transfer_registers(PTRACE_GETREGSET, tid, NT_PRSTATUS, set, sizeof(set)))
		return false;
	*out = (struct cpu_state){ .pc = set[slots[RIP]],
				   .sp = set[slots[RSP]],
				   .thread_pointer = set[FS_BASE_SLOT] };
	for (size_t i = 0; i < sizeof(slots); i++)
		out->registers[i] = set[slots[i]];
	return true;
}

void cpu_set_pc(pid_t tid, uint64_t pc)
{
	request(PTRACE_POKEUSER, tid, slots[RIP] * sizeof(pc), pc);
}

void cpu_start(pid_t tid, uint64_t pc, uint64_t sp)
{
	for (size_t i = 0; i < RIP; i++)
		request(PTRACE_POKEUSER, tid, slots[i] * sizeof(sp), i == RSP ? sp : 0);
	request(PTRACE_POKEUSER, tid, FS_BASE_SLOT * sizeof(sp), 0);
	cpu_set_pc(tid, pc);
}

static bool is_prefix(uint8_t byte)
{
	return (byte & 0xf0) == 0x40 ||
	       (byte && strchr("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf2\xf3", byte));
}

enum step_kind cpu_instruction_at(pid_t tid, uint64_t pc)
{
	uint8_t code[MAX_PREFIXES + 2] = { 0 };
	size_t at = 0;

	read_memory(tid, pc, code, sizeof(code));
	while (at < MAX_PREFIXES && is_prefix(code[at]))
		at++;

	uint8_t opcode = code[at], next = code[at + 1];
	unsigned middle = next >> 3 & 7;
	if (opcode == 0xe8 || (opcode == 0xff && middle == 2))
		return INSTRUCTION_CALL;
	if (opcode == 0xc3 || opcode == 0xc2)
		return INSTRUCTION_RETURN;
	if (opcode == 0xff && middle == 4)
		return INSTRUCTION_INDIRECT_JUMP;
	if (opcode == 0x8b && middle == 4 && next < 0xc0 && at && (code[at - 1] & 0xfc) == 0x48)
		return INSTRUCTION_LOAD_SP;
	if (opcode == 0x0f && next == 0x05)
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
	return peek_word(tid, state->sp);
}

/* A retpoline's call is a jump: what it pushes leads to "pause; lfence", and is never used. */
bool cpu_is_false_call(pid_t tid, uint64_t return_address)
{
	uint64_t code = peek_word(tid, return_address);

	if ((code & 0xff) == 0xe9)
		return_address += 5 + (int32_t)(code >> 8);
	return (peek_word(tid, return_address) & 0xffffffffff) == 0xe8ae0f90f3;
}

uint64_t cpu_pending_return(const struct cpu_state *state)
{
	(void)state;
	return 0;
}

struct system_call cpu_system_call(const struct cpu_state *before, const struct cpu_state *after)
{
	return (struct system_call){ before->registers[RAX], before->registers[RDI],
				     after->registers[RAX] };
}

struct cpu_state cpu_enter_kernel(struct cpu_state state)
{
	state.registers[RCX] = state.registers[RIP] = state.pc += SYSTEM_CALL_LENGTH;
	state.registers[RAX] = -ENOSYS;
	return state;
}

uint64_t cpu_interrupted_pc(pid_t tid, int signal, const struct cpu_state *before,
			    const struct cpu_state *after)
{
	if (after->registers[RDI] != (unsigned)signal || after->registers[RDX] != after->sp + 8)
		return 0;

	/* The kernel winds the PC back if it is going to restart a system call. */
	uint64_t pc = peek_word(tid, after->registers[RDX] + SAVED_PC_OFFSET);
	return pc == before->pc || pc == before->pc - SYSTEM_CALL_LENGTH ? pc : 0;
}

#include "tests/oracle/cpu.h"
#include "tests/oracle/memory.h"

enum {
	LENGTH = 4,
	SAVED_PC_OFFSET = 568, /* In the kernel's signal frame. */
};

/* Both DWARF's numbers and the words of struct user_pt_regs. */
enum {
	X0 = 0,
	X1 = 1,
	X8 = 8,
	LR = 30,
	SP = 31,
	PC = 32,
	SLOT_COUNT = 34
};

const struct cpu cpu = { .context_entry = INSTRUCTION_INDIRECT_JUMP,
			 .breakpoint = 0xd4200000,
			 .breakpoint_mask = UINT32_MAX };

bool cpu_read_state(pid_t tid, struct cpu_state *out)
{
	uint64_t set[SLOT_COUNT];

	if (!transfer_registers(PTRACE_GETREGSET, tid, NT_PRSTATUS, set, sizeof(set)))
		return false;
	*out = (struct cpu_state){ .pc = set[PC], .sp = set[SP] };
	for (size_t i = 0; i <= PC; i++)
		out->registers[i] = set[i];
	return transfer_registers(PTRACE_GETREGSET, tid, NT_ARM_TLS, &out->thread_pointer,
				  sizeof(out->thread_pointer));
}

static void set_register(pid_t tid, unsigned number, uint64_t value)
{
	uint64_t set[SLOT_COUNT];

	if (!transfer_registers(PTRACE_GETREGSET, tid, NT_PRSTATUS, set, sizeof(set)))
		return;
	set[number] = value;
	transfer_registers(PTRACE_SETREGSET, tid, NT_PRSTATUS, set, sizeof(set));
}

void cpu_set_pc(pid_t tid, uint64_t pc)
{
	set_register(tid, PC, pc);
}

void cpu_start(pid_t tid, uint64_t pc, uint64_t sp)
{
	uint64_t set[SLOT_COUNT] = { [SP] = sp, [PC] = pc }, thread_pointer = 0;

	transfer_registers(PTRACE_SETREGSET, tid, NT_PRSTATUS, set, sizeof(set));
	transfer_registers(PTRACE_SETREGSET, tid, NT_ARM_TLS, &thread_pointer,
			   sizeof(thread_pointer));
}

/* ldr xN, [x0, #offset]; mov sp, xN */
static bool loads_sp(pid_t tid, uint64_t pc, uint32_t word)
{
	return (word & 0xfffffc1f) == 0x9100001f &&
	       (peek_word(tid, pc - LENGTH) & 0xffc003ff) == (0xf9400000 | (word >> 5 & 31));
}

enum step_kind cpu_instruction_at(pid_t tid, uint64_t pc)
{
	uint32_t word = 0;

	if (tid == shared_memory.tid)
		word = *(const uint32_t *)pc;
	else
		read_memory(tid, pc, &word, sizeof(word));
	if (word >> 26 == 0x25 || (word & 0xfeff0000) == 0xd63f0000)
		return INSTRUCTION_CALL;
	if (word >> 16 == 0xd65f || word == 0xd61f03c0) /* longjmp ends with br x30. */
		return INSTRUCTION_RETURN;
	if ((word & 0xfeff0000) == 0xd61f0000)
		return INSTRUCTION_INDIRECT_JUMP;
	if (word == 0xd4000001)
		return INSTRUCTION_SYSTEM_CALL;
	if ((word & 0x3fe00000) == 0x08000000)
		return INSTRUCTION_STORE_EXCLUSIVE;
	return loads_sp(tid, pc, word) ? INSTRUCTION_LOAD_SP : INSTRUCTION_OTHER;
}

/* This is not atomic. Where there is LSE, it is needed only before a program has threads. */
bool cpu_emulate(pid_t tid, enum step_kind kind, const struct cpu_state *state)
{
	if (kind != INSTRUCTION_STORE_EXCLUSIVE)
		return false;

	uint32_t word = peek_word(tid, state->pc);
	uint64_t value = (word & 31) == SP ? 0 : state->registers[word & 31];
	struct iovec local = { &value, 1U << (word >> 30) };
	struct iovec remote = { (void *)state->registers[word >> 5 & 31], local.iov_len };

	if (process_vm_writev(tid, &local, 1, &remote, 1, 0) < 0)
		err(2, "the exclusive store at %#lx", state->pc);
	set_register(tid, word >> 16 & 31, 0);
	set_register(tid, PC, state->pc + LENGTH);
	return true;
}

uint64_t cpu_return_address(pid_t tid, const struct cpu_state *state)
{
	(void)tid;
	return state->registers[LR];
}

bool cpu_is_false_call(pid_t tid, uint64_t return_address)
{
	(void)tid, (void)return_address;
	return false;
}

uint64_t cpu_pending_return(const struct cpu_state *state)
{
	return state->registers[X1];
}

struct system_call cpu_system_call(const struct cpu_state *before, const struct cpu_state *after)
{
	return (struct system_call){ before->registers[X8], before->registers[X0],
				     after->registers[X0] };
}

struct cpu_state cpu_enter_kernel(struct cpu_state state)
{
	state.registers[PC] = state.pc += LENGTH;
	return state;
}

uint64_t cpu_interrupted_pc(pid_t tid, int signal, const struct cpu_state *before,
			    const struct cpu_state *after)
{
	uint64_t pc = peek_word(tid, after->sp + SAVED_PC_OFFSET);

	/* A system call that was interrupted may be started again, or be over. */
	bool is_near = pc == before->pc || pc == before->pc - LENGTH || pc == before->pc + LENGTH;
	return after->registers[X0] == (unsigned)signal && is_near ? pc : 0;
}

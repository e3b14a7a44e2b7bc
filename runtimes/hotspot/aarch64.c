/*
 * HotSpot's assembler has one way of writing each thing, so some instructions are known by their
 * neighbours.
 */
#include "runtimes/hotspot/machine.h"

#include "unwinders/aarch64/infer.h"

enum {
	WORD = sizeof(uint64_t),
	FIRST_VERSION_WITH_SENDER_IN_X19 = 20,
	FAR_JUMP_INSTRUCTIONS = 3,
	MAX_EXIT_INSTRUCTIONS = 10,
	MAX_THROW_INSTRUCTIONS = 6, /* From setting THROWN_PC to the jump. */
};

/* HotSpot's uses of registers. */
enum {
	THROWN_PC = 3,
	METHOD = 12,
	OLD_SENDER_SP = 13,
	SENDER_SP = 19,
	EXPRESSION_SP = 20,
	BYTECODE = 22,
	THREAD = 28,
};

static uint32_t word_before(struct probe *probe, uint64_t pc, unsigned instructions)
{
	return probe_number(probe, pc - (uint64_t)instructions * A64_LENGTH, A64_LENGTH);
}

static struct a64_instruction before(struct probe *probe, uint64_t pc, unsigned instructions)
{
	return a64_decode(word_before(probe, pc, instructions));
}

static bool is_sender_sp(unsigned number)
{
	return number == SENDER_SP || number == OLD_SENDER_SP;
}

static bool is_copy(struct a64_instruction a64, unsigned target, unsigned source)
{
	return a64.operation == A64_ADD && !a64.operand && a64.target == target &&
	       a64.base == source;
}

static bool is_load(struct a64_instruction a64, unsigned target, unsigned base)
{
	return a64.operation == A64_LOAD && a64.target == target && a64.base == base;
}

/* As a64_decode, but with what holds only in HotSpot's code. */
static struct a64_instruction decode_word(uint32_t word)
{
	struct a64_instruction a64 = a64_decode(word);

	/*
	 * "and sp, xN, #-16" gives a caller its SP back. Only an interpreted caller's can be
	 * unaligned, and that frame is found by FP, so this counts as a plain copy.
	 */
	if ((word & 0xfffffc1f) == 0x927cec1f)
		return (struct a64_instruction){ .operation = A64_ADD,
						 .target = AARCH64_SP,
						 .base = a64.base,
						 .written = a64.written };

	/* Four vector registers are pushed by "st1 {...}, [sp], xN", and popped by ld1. */
	if ((word & 0xbfa0f3e0) == 0x0c8023e0) {
		int32_t size = word >> 30 ? 64 : 32;
		bool has_register = (word >> 16 & 0x1f) != 0x1f;

		a64.writeback = has_register ? -size : size;
	}

	/* A stub that saves all registers gets back the FP that it has had all along. */
	if (is_load(a64, THREAD, AARCH64_SP) && a64.is_pair && a64.second == AARCH64_FP) {
		a64.is_pair = false;
		a64.written &= ~(1U << AARCH64_FP);
	}

	if ((word & 0xff00001e) == 0x5400000e) /* b.al */
		a64.operation = A64_JUMP;
	return a64;
}

/* A branch reaches only 128 MiB. For more, the address is made by adrp and add, or ends in movk. */
static bool is_far_jump(struct probe *probe, uint64_t pc, unsigned base)
{
	struct a64_instruction last = before(probe, pc, 1);

	return last.target == base &&
	       (last.operation == A64_INSERT ||
		(last.operation == A64_ADD &&
		 (word_before(probe, pc, 2) & 0x9f00001f) == (0x90000000 | base)));
}

/* The stub for a safepoint in a loop is entered from a signal, and only now learns its caller. */
static bool sets_return_address(struct probe *probe, uint64_t pc, const struct a64_instruction *a64)
{
	return a64->base == AARCH64_FP && a64->operand == WORD &&
	       is_load(before(probe, pc, 1), a64->target, THREAD);
}

static enum flow flow_of(struct probe *probe, uint64_t pc, const struct a64_instruction *a64)
{
	/* This replaces the first instruction of a retired method, and stands for a jump. */
	const uint32_t retired_entry = 0xd4bbd5a1;

	switch (a64->operation) {
	case A64_STORE:
		return sets_return_address(probe, pc, a64) ? FLOW_TRAP : FLOW_NEXT;
	case A64_CALL:
		return FLOW_CALL;
	case A64_BRANCH:
		return FLOW_BRANCH;
	case A64_JUMP:
		return FLOW_JUMP;
	case A64_JUMP_REGISTER:
		return is_far_jump(probe, pc, a64->base) ? FLOW_FAR_JUMP : FLOW_INDIRECT_JUMP;
	case A64_RETURN:
		return a64->base == AARCH64_LR ? FLOW_RETURN : FLOW_INDIRECT_JUMP;
	case A64_TRAP:
		return word_before(probe, pc, 0) == retired_entry ? FLOW_FAR_JUMP : FLOW_TRAP;
	default:
		return FLOW_NEXT;
	}
}

/* For an indirect jump: the register that has the caller's PC, or -1 if the jump goes onwards. */
static int returns_by(struct probe *probe, uint64_t pc, unsigned base)
{
	/* The interpreter calls sin and its kin without a frame, and keeps LR in this one. */
	if (base >= SENDER_SP && before(probe, pc, 1).operation == A64_CALL)
		return (int)base;

	/* An exception goes to a handler of the caller's, which is told where it was thrown. */
	for (unsigned i = 1; i <= MAX_THROW_INSTRUCTIONS; i++) {
		struct a64_instruction a64 = before(probe, pc, i);

		if (is_copy(a64, THROWN_PC, AARCH64_LR) || is_copy(a64, AARCH64_LR, SENDER_SP) ||
		    (is_load(a64, AARCH64_FP, AARCH64_SP) && a64.is_pair &&
		     a64.second == THROWN_PC))
			return THROWN_PC;
		if (a64_changes_flow(&a64))
			break;
	}
	return -1;
}

/* C1 calls the stub that unlocks a monitor by "adr lr, there" and a jump. That comes back there. */
static void follow_made_call(struct probe *probe, uint64_t pc, struct jvm_instruction *jump)
{
	unsigned distance = jump->flow == FLOW_JUMP ? 1 : FAR_JUMP_INSTRUCTIONS;
	uint32_t word = word_before(probe, pc, distance);

	if ((word & 0xff00001f) != (0x10000000 | AARCH64_LR))
		return;
	jump->flow = FLOW_JUMP;
	jump->target = pc + (((int32_t)(word << 8) >> 13) - (int64_t)distance) * A64_LENGTH;
}

/* Just after it leaves a method's frame, the interpreter gives the caller its SP back. */
static bool restores_sender_sp(struct probe probe, uint64_t pc)
{
	for (uint64_t i = 1; i <= MAX_EXIT_INSTRUCTIONS; i++) {
		struct a64_instruction a64 =
			decode_word(word_before(&probe, pc + i * A64_LENGTH, 0));

		if (is_copy(a64, AARCH64_SP, EXPRESSION_SP))
			return true;
	}
	return false;
}

static bool decode(struct probe *probe, uint64_t pc, struct jvm_instruction *out)
{
	struct a64_instruction a64 = decode_word(word_before(probe, pc, 0));
	bool moves_sp = a64_writes(&a64, AARCH64_SP);
	bool has_base =
		a64.operation == A64_ADD || a64.operation == A64_LOAD || a64.operation == A64_STORE;

	*out = (struct jvm_instruction){
		.flow = flow_of(probe, pc, &a64),
		.next = pc + A64_LENGTH,
		.target = pc + a64.operand,
		.moves_sp = moves_sp,
		.raises_sp =
			moves_sp && (a64.operation == A64_ADD ? a64.operand : a64.writeback) > 0,
		.uses_frame = has_base && a64.base == AARCH64_FP,
		.sets_fp = a64_makes_record(&a64),
		.fills_frame = a64.operation == A64_STORE && a64.is_pair &&
			       a64.base == AARCH64_SP && a64.target == A64_ZERO &&
			       is_sender_sp(a64.second),
		.leaves_barrier =
			is_copy(a64, AARCH64_SP, AARCH64_FP) && !restores_sender_sp(*probe, pc),
		.returns_by = -1,
		.a64 = a64,
	};
	if (out->flow == FLOW_INDIRECT_JUMP) {
		out->returns_by = returns_by(probe, pc, a64.base);
		/* The interpreter calls a method by a jump, with its own frame at FP. */
		out->uses_frame = is_load(before(probe, pc, 1), a64.base, METHOD);
	} else if (out->flow == FLOW_JUMP || out->flow == FLOW_FAR_JUMP) {
		follow_made_call(probe, pc, out);
	}
	return !probe->failed;
}

static bool follows_call(struct probe *probe, uint64_t pc)
{
	return before(probe, pc, 1).operation == A64_CALL;
}

static void start(union path_state *state)
{
	a64_path_start(&state->a64, 0);
}

static void run(union path_state *state, const struct jvm_instruction *instruction)
{
	/* It has no room to note a store, so what it would later load cannot be trusted. */
	if (!a64_path_run(&state->a64, &instruction->a64))
		state->a64.registers[AARCH64_SP] = (struct a64_value){ 0 };
}

static struct origin_value origin_value_of(struct a64_value value)
{
	bool is_loaded = value.kind == A64_LOADED;

	return (struct origin_value){ .is_known = is_loaded || value.kind == A64_SUM,
				      .is_address = is_loaded,
				      .base = value.base,
				      .offset = value.offset };
}

static struct origin_value register_value(const union path_state *state, unsigned number)
{
	return origin_value_of(state->a64.registers[number]);
}

static struct origin_value stack_word(const union path_state *state, int32_t offset_from_sp)
{
	return origin_value_of(a64_path_stack_word(&state->a64, offset_from_sp));
}

static void adapt(struct jvm_machine *machine, struct probe probe, uint64_t call_stub_return)
{
	/* The stub through which C++ calls Java has: mov xN, sp; blr. */
	struct a64_instruction a64 = before(&probe, call_stub_return, 2);

	if (is_sender_sp(a64.target) && is_copy(a64, a64.target, AARCH64_SP))
		machine->sender_sp_register = a64.target;
}

struct jvm_machine jvm_machine_aarch64(unsigned version)
{
	/* JDK 9 added the class's mirror to the interpreter's frame, and a word to align it. */
	uint8_t bytecode_slot = (version > 8 ? 9 : 7) * WORD;

	return (struct jvm_machine){ .arch = &arch_aarch64,
				     .method_register = METHOD,
				     .bytecode_register = BYTECODE,
				     .sender_sp_register =
					     version >= FIRST_VERSION_WITH_SENDER_IN_X19 ?
						     SENDER_SP :
						     OLD_SENDER_SP,
				     .bytecode_slot = bytecode_slot,
				     .thrown_pc_register = -1,
				     .jumps_to_unlocker = true,
				     .lends_unused_stack = true,
				     .adapt = adapt,
				     .decode = decode,
				     .follows_call = follows_call,
				     .start = start,
				     .run = run,
				     .register_value = register_value,
				     .stack_word = stack_word };
}

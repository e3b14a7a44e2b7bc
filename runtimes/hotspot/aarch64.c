#include "runtimes/hotspot/machine.h"

#include "unwinders/aarch64/infer.h"

enum {
	WORD = sizeof(uint64_t),
	FIRST_VERSION_WITH_SENDER_IN_X19 = 20,
};

static uint32_t read_word(struct probe *probe, uint64_t pc)
{
	return probe_number(probe, pc, A64_LENGTH);
}

/* A branch reaches only 128 MiB, so one to another blob is: adrp xN; add xN, xN, #M; br xN. */
static bool is_far_jump(struct probe *probe, uint64_t pc, unsigned base)
{
	return (read_word(probe, pc - 2 * (uint64_t)A64_LENGTH) & 0x9f00001f) ==
	       (0x90000000 | base);
}

static enum flow flow_of(struct probe *probe, uint64_t pc,
			 const struct a64_instruction *instruction)
{
	switch (instruction->operation) {
	case A64_CALL:
		return FLOW_CALL;
	case A64_BRANCH:
		return FLOW_BRANCH;
	case A64_JUMP:
		return FLOW_JUMP;
	case A64_JUMP_REGISTER:
		return is_far_jump(probe, pc, instruction->base) ? FLOW_FAR_JUMP :
								   FLOW_INDIRECT_JUMP;
	case A64_RETURN:
		return instruction->base == AARCH64_LR ? FLOW_RETURN : FLOW_INDIRECT_JUMP;
	case A64_TRAP:
		return FLOW_TRAP;
	default:
		return FLOW_NEXT;
	}
}

static bool decode(struct probe *probe, uint64_t pc, struct jvm_instruction *out)
{
	uint32_t word = read_word(probe, pc);
	struct a64_instruction a64 = a64_decode(word);

	/*
	 * "and sp, xN, #-16" gives a caller its SP back. Only an interpreted caller's can be
	 * unaligned, and that frame is found by FP, so this counts as a plain copy.
	 */
	if ((word & 0xfffffc1f) == 0x927cec1f)
		a64 = (struct a64_instruction){ .operation = A64_ADD,
						.target = AARCH64_SP,
						.base = a64.base,
						.written = a64.written };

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
		.returns_by = -1,
		.a64 = a64,
	};
	return !probe->failed;
}

static bool follows_call(struct probe *probe, uint64_t pc)
{
	return a64_decode(read_word(probe, pc - A64_LENGTH)).operation == A64_CALL;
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

struct jvm_machine jvm_machine_aarch64(unsigned version)
{
	/* JDK 9 added the class's mirror to the interpreter's frame, and a word to keep it aligned.
	 */
	uint8_t bytecode_slot = (version > 8 ? 9 : 7) * WORD;

	return (struct jvm_machine){
		.arch = &arch_aarch64,
		.method_register = 12,
		.bytecode_register = 22,
		.sender_sp_register = version >= FIRST_VERSION_WITH_SENDER_IN_X19 ? 19 : 13,
		.bytecode_slot = bytecode_slot,
		/* SP goes to its last slot before the first two are written. */
		.whole_frame_bytes = bytecode_slot + 2 * WORD,
		.thrown_pc_register = -1,
		.decode = decode,
		.follows_call = follows_call,
		.start = start,
		.run = run,
		.register_value = register_value,
		.stack_word = stack_word
	};
}

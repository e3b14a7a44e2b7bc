#include "runtimes/hotspot/machine.h"

#include "unwinders/x86/encoding.h"
#include "unwinders/x86/x86_64.h"

enum {
	WORD = sizeof(uint64_t),
	LONGEST_CALL = 8,
};

static enum flow flow_of(const struct x86_instruction *instruction)
{
	switch (instruction->effect) {
	case X86_CALL:
		return FLOW_CALL;
	case X86_BRANCH:
		return FLOW_BRANCH;
	case X86_JUMP:
	case X86_JUMP_GLOBAL:
		return instruction->is_direct ? FLOW_JUMP : FLOW_INDIRECT_JUMP;
	case X86_RETURN:
		return FLOW_RETURN;
	case X86_TRAP:
		return FLOW_TRAP;
	default:
		return FLOW_NEXT;
	}
}

static bool decode(struct probe *probe, uint64_t pc, struct jvm_instruction *out)
{
	uint8_t code[X86_MAX_INSTRUCTION];
	struct x86_instruction x86;
	struct x86_fields fields;

	if (!probe_copy(probe, pc, code, sizeof(code)) ||
	    !x86_decode(code, sizeof(code), WORD, &x86))
		return false;

	enum x86_effect effect = x86.effect;
	bool adjusts_sp = effect == X86_ADJUST_SP || effect == X86_POP_FP;
	*out = (struct jvm_instruction){
		.flow = flow_of(&x86),
		.next = pc + x86.length,
		.target = pc + x86.length + x86.operand,
		.moves_sp = effect >= X86_SET_SP && effect <= X86_SP_FROM_FP &&
			    effect != X86_FP_FROM_SP,
		.raises_sp = adjusts_sp && x86.operand > 0,
		.uses_frame = effect == X86_SP_FROM_FP ||
			      (x86.move.kind != X86_NO_MOVE && x86.move.base == X86_FP),
		.takes_sender_sp = effect == X86_SET_SP && x86.move.kind == X86_COPY &&
				   x86.move.base == X86_R13,
		.sets_fp = effect == X86_FP_FROM_SP,
		.returns_by = -1,
		.x86 = x86,
	};
	if (out->flow == FLOW_INDIRECT_JUMP && x86_read_fields(code, sizeof(code), WORD, &fields) &&
	    fields.rm != NO_REGISTER)
		out->returns_by = x86_dwarf_number(&arch_x86_64, fields.rm);
	return true;
}

static bool follows_call(struct probe *probe, uint64_t pc)
{
	struct jvm_instruction call;

	for (uint64_t length = 2; length <= LONGEST_CALL; length++)
		if (decode(probe, pc - length, &call) && call.flow == FLOW_CALL && call.next == pc)
			return true;
	return false;
}

static void start(union path_state *state)
{
	x86_state_init(&state->x86);
}

static void run(union path_state *state, const struct jvm_instruction *instruction)
{
	x86_state_run(&state->x86, &instruction->x86, WORD);
}

static struct origin_value origin_value_of(struct x86_value value)
{
	if (value.kind == X86_UNKNOWN || value.base >= X86_REGISTER_COUNT)
		return (struct origin_value){ 0 };
	return (struct origin_value){ .is_known = true,
				      .is_loaded = value.kind == X86_LOADED,
				      .base = x86_dwarf_number(&arch_x86_64, value.base),
				      .slot = value.slot,
				      .offset = value.offset };
}

static struct origin_value register_value(const union path_state *state, unsigned dwarf_number)
{
	unsigned number = 0;

	while (x86_dwarf_number(&arch_x86_64, number) != dwarf_number)
		number++;

	/* After two loads in a row, only the address that the value came from is known. */
	struct origin_value value = origin_value_of(state->x86.registers[number]);
	if (value.is_known)
		return value;
	value = origin_value_of(state->x86.sources[number]);
	value.is_address = true;
	return value;
}

static struct origin_value stack_word(const union path_state *state, int32_t offset_from_sp)
{
	struct x86_value address = x86_plus(state->x86.registers[X86_SP], offset_from_sp);
	const struct x86_value *stored = x86_state_stored(&state->x86, address);
	struct origin_value value = origin_value_of(stored ? *stored : address);

	value.is_address = !stored;
	return value;
}

struct jvm_machine jvm_machine_x86_64(unsigned version)
{
	/* JDK 9 added the class's mirror to the interpreter's frame. */
	uint8_t bytecode_slot = (version > 8 ? 8 : 7) * WORD;

	return (struct jvm_machine){ .arch = &arch_x86_64,
				     .method_register = X86_RBX,
				     .bytecode_register = X86_R13,
				     .sender_sp_register = X86_R13,
				     .bytecode_slot = bytecode_slot,
				     .whole_frame_bytes = bytecode_slot + WORD,
				     .thrown_pc_register = X86_RDX,
				     .decode = decode,
				     .follows_call = follows_call,
				     .start = start,
				     .run = run,
				     .register_value = register_value,
				     .stack_word = stack_word };
}

/* What HotSpot does differently on each architecture, and how its instructions are followed. */
#pragma once

#include "runtimes/hotspot/memory.h"
#include "unwinders/aarch64/flow.h"
#include "unwinders/x86/flow.h"

/* A value in terms of the registers and the stack at the PC where a path began. */
struct origin_value {
	bool is_known;
	bool is_loaded; /* It is *(base + slot) + offset, and otherwise base + offset. */
	bool is_address; /* What is wanted is the word at that address. */
	uint8_t base; /* A DWARF register number. */
	int32_t slot;
	int32_t offset;
};

union path_state {
	struct x86_state x86;
	struct a64_path a64;
};

enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_BRANCH,
	FLOW_JUMP,
	FLOW_FAR_JUMP, /* To a fixed address in another blob. */
	FLOW_INDIRECT_JUMP,
	FLOW_RETURN,
	FLOW_TRAP,
};

struct jvm_instruction {
	enum flow flow;
	uint64_t next;
	uint64_t target; /* Of a branch or a jump. */
	bool moves_sp;
	bool raises_sp;
	bool uses_frame; /* It finds something through FP. */
	bool takes_sender_sp; /* It copies that register to SP. Only x86-64 says so. */
	bool sets_fp; /* From SP, which makes a frame record. */
	bool fills_frame; /* It is the last store of an interpreted frame. Only AArch64 says so. */
	bool leaves_barrier; /* In the interpreter: it ends a frame that is no method's. */
	/* The register with a return address, if this returns by jumping to that; or else -1. */
	int returns_by;
	union {
		struct x86_instruction x86;
		struct a64_instruction a64;
	};
};

struct jvm_machine {
	const struct arch *arch;
	/* The interpreter's registers, by DWARF number, and its frame, in bytes below FP. */
	uint8_t method_register;
	uint8_t bytecode_register;
	uint8_t sender_sp_register;
	uint8_t bytecode_slot;
	/* While SP is closer to FP, the frame is still being filled. 0 if `fills_frame` tells. */
	uint8_t whole_frame_bytes;
	/* A stub that passes an exception to the caller pops the return address into it; or -1. */
	int thrown_pc_register;
	/* C1 jumps to its stub for unlocking, which returns to an address that follows no call. */
	bool jumps_to_unlocker;
	/* An interpreted method reserves stack for all its operands, and callees take the rest. */
	bool lends_unused_stack;

	/* Takes from the JVM's own code what an update of its version may have changed; or NULL. */
	void (*adapt)(struct jvm_machine *machine, struct probe probe, uint64_t call_stub_return);
	bool (*decode)(struct probe *probe, uint64_t pc, struct jvm_instruction *out);
	bool (*follows_call)(struct probe *probe, uint64_t pc);
	void (*start)(union path_state *state);
	void (*run)(union path_state *state, const struct jvm_instruction *instruction);
	struct origin_value (*register_value)(const union path_state *state, unsigned number);
	struct origin_value (*stack_word)(const union path_state *state, int32_t offset_from_sp);
};

/* `version` is the JDK's. */
struct jvm_machine jvm_machine_x86_64(unsigned version);
struct jvm_machine jvm_machine_aarch64(unsigned version);

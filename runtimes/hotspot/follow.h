/*
 * Finds a frame's caller from HotSpot's instructions.
 *
 * A blob's frame size holds only at its safepoints. A sample also strikes in prologues, epilogues
 * and stubs, and while a few registers are pushed. So the instructions are followed from the PC to
 * where the state of the frame is certain: a safepoint, a return, or a jump to another blob.
 */
#pragma once

#include "runtimes/hotspot/machine.h"
#include "runtimes/hotspot/scopes.h"

enum way_kind {
	WAY_UNKNOWN,
	WAY_OUT, /* The three values are the caller's. */
	/* These are only of the interpreter. */
	WAY_INTO_METHOD, /* As WAY_OUT, and a register has the method that is being entered. */
	WAY_FILLS_FRAME, /* FP is that of the method being entered, but its slots are not set. */
	WAY_IN_BARRIER, /* FP is that of a frame for a collector's barrier, which has no slots. */
	WAY_USES_FRAME, /* FP is that of the method that it runs. */
};

struct way {
	enum way_kind kind;
	struct origin_value pc;
	struct origin_value sp;
	struct origin_value fp;
	uint32_t scope; /* In compiled code, of the first place on the way; or 0. */
};

struct follower {
	const struct jvm_machine *machine;
	const struct vm_layout *layout;
	struct probe *probe;
	const struct code_blob *blob;
	uint64_t start; /* A jump out of this part of the blob leaves the frame. */
	uint64_t end;
	enum blob_kind kind; /* How that part behaves. */
};

/* With `is_return`, the PC is just after a call. */
struct way follow_code(const struct follower *follower, uint64_t pc, bool is_return);

/* The way out of a frame that is whole, with nothing pushed. */
struct way way_out_of_frame(const struct jvm_machine *machine, uint32_t frame_bytes);

/* Whether the PC is in the stub that begins at `entry`, as far as the frames that it makes tell. */
bool follow_is_in_stub(const struct follower *follower, uint64_t entry, uint64_t pc);

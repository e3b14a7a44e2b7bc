/* What the few instructions at the PC, or after a call, tell of compiled JavaScript. */
#pragma once

#include "base/cursor.h"
#include "unwinders/arch.h"

/*
 * `code` begins at the PC. Returns true in a prologue or an epilogue, where FP is the caller's.
 * `prologue_bytes` is how far a call may be from the PC and still be part of the prologue.
 */
bool v8_leaf_is_frameless(const struct arch *arch, struct cursor code, size_t prologue_bytes);

/*
 * Moves the cursor past the next conditional branch, and gives its target as an offset from the
 * cursor's start. Returns false if there is none before a call, a jump or the cursor's end.
 */
bool v8_leaf_next_branch(const struct arch *arch, struct cursor *code, int64_t *out);

/* The instructions from a return address to the first that changes the flow. */
struct v8_after_call {
	size_t straight_bytes;
	int64_t jump_back; /* Where that one jumps, from the return address; 0 unless it goes back.
			    */
	bool has_allocated; /* The call has made room for an object. */
	bool fills_object; /* These instructions fill that object in. */
};

struct v8_after_call v8_leaf_read_after_call(const struct arch *arch, struct cursor code);

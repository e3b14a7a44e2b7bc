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

struct v8_way_back {
	int64_t offset; /* From the cursor's start, and so negative. */
	bool has_allocated; /* The call has made room for an object, which is filled in from there
			       on. */
};

/* `code` follows a call. Returns whether that is in a slow path, which ends in a jump back. */
bool v8_leaf_find_way_back(const struct arch *arch, struct cursor code, struct v8_way_back *out);

/* Tells from a few instructions whether JavaScript's compiled code has its frame at the moment. */
#pragma once

#include "base/cursor.h"
#include "unwinders/arch.h"

/*
 * `code` begins at the PC. Returns true in a prologue or an epilogue, where FP is the caller's.
 * `prologue_bytes` is how far a call may be from the PC and still be part of the prologue.
 */
bool v8_leaf_is_frameless(const struct arch *arch, struct cursor code, size_t prologue_bytes);

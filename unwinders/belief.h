/* Which frames of a stack that reached no root can be believed. */
#pragma once

#include "unwinders/unwind.h"

/*
 * Returns how many frames can be believed, counting from the leaf. If a step is in doubt, it is the
 * one out of the last of those.
 */
size_t believed_frame_count(const struct unwound_stack *stack, enum unwind_preference preference);

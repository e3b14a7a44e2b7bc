/* Which frames of a stack that reached no root can be believed. */
#pragma once

#include "unwinders/unwind.h"

/* Returns how many, from the leaf. The step from the last of them is the one in doubt, if any is.
 */
size_t believed_frame_count(const struct unwound_stack *stack, enum unwind_preference preference);

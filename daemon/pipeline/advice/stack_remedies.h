/* What would complete a stack, given what is known of the code in which it ends. */
#pragma once

#include "daemon/pipeline/advice/binary_remedies.h"
#include "daemon/pipeline/causes.h"

/* Whether the remedy for this cause looks at the facts. Finding them takes a while. */
bool remedy_needs_binary(enum cause cause);

/* For any cause but CAUSE_JIT_FRAME, which is remedy_for_jit_stacks's. */
void remedy_for_stack(enum cause cause, const struct binary_facts *facts, bool keeps_frame_pointer,
		      const struct advice_setting *setting, struct remedy_text *out);

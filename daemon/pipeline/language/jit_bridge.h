/*
 * Carries a stack on past the code of an interpreter's JIT, which may have neither a table nor a
 * frame pointer, as in Python 3.13 and 3.14 on x86-64.
 *
 * Such code is called by the interpreter's loop, and the entry address of a group lies in that
 * loop's frame. So the return address into the loop is a little below it.
 */
#pragma once

#include "daemon/pipeline/process_code.h"
#include "daemon/pipeline/sample_view.h"

/* Takes a stack that was just unwound from the view. `rest` is room to work in. */
void jit_bridge_mend(const struct sample_view *view, struct process_code *code,
		     struct unwound_stack *stack, struct unwound_stack *rest);

/* Why a stack is incomplete, in the words that the user sees, and what to do about it. */
#pragma once

#include "bpf/runtime.h"
#include "daemon/pipeline/sample_view.h"
#include "unwinders/unwind.h"

enum cause {
	CAUSE_NONE,
	CAUSE_NO_UNWIND_DATA,
	CAUSE_NO_FRAME_POINTER,
	CAUSE_JIT_FRAME,
	CAUSE_WRONG_UNWIND_DATA,
	CAUSE_UNREADABLE,
	CAUSE_UNKNOWN_CODE,
	CAUSE_MAPPINGS_LOST,
	CAUSE_TOO_DEEP,
	CAUSE_TOO_LARGE,
	CAUSE_OTHER_STACK,
	CAUSE_PERF_COPY,
	CAUSE_NO_CHAIN,
	CAUSE_PAGE_ABSENT,
	CAUSE_RING_FULL,
	CAUSE_SWITCHING,
	CAUSE_PROBED,
	CAUSE_32_BIT,
	CAUSE_NO_ARM_DATA,
	CAUSE_THUMB,
	CAUSE_KERNEL_STACK_CUT,
	CAUSE_REGISTERS_UNSAVED,
	CAUSE_MANY_MAPPINGS,
	CAUSE_RELOAD,
	CAUSE_PROFILE_FULL,
	CAUSE_MEMORY_CEILING,
	CAUSE_WAKER_LOST,
	CAUSE_JAVA_GONE,
	CAUSE_JAVA_UNCOUNTED,
	CAUSE_JAVA_HELD_BACK,
	CAUSE_JAVA_NO_CALLER,
	CAUSE_JAVA_DEOPTIMIZING,
	CAUSE_JAVA_VIRTUAL_THREAD,
	/* From here on, the reason begins with the name of a runtime. */
	CAUSE_LANGUAGE_UNREAD,
	CAUSE_LANGUAGE_BROKEN,
	CAUSE_LANGUAGE_MISFIT,
	CAUSE_LANGUAGE_SWITCHING,
	CAUSE_LANGUAGE_UNLINKED,
	CAUSE_LANGUAGE_TOO_DEEP,
	CAUSE_LANGUAGE_UNNAMED,
	CAUSE_LANGUAGE_WASM_STACK,
	CAUSE_COUNT,
};

enum {
	CAUSE_TEXT_SIZE = 384
};

enum cause cause_of_stop(const struct unwound_stack *stack, const struct sample_view *view);
/* Why the outer frames of a walk are missing, if they are. */
enum cause cause_of_walk(enum walk_ending ending);

static inline bool cause_names_runtime(enum cause cause)
{
	return cause >= CAUSE_LANGUAGE_UNREAD;
}

/* `subject` is that runtime's name, or else the binary of the stack's last frame, or "". */
void cause_describe(enum cause cause, const char *subject, char out[CAUSE_TEXT_SIZE]);
/* The reverse, for history. Returns CAUSE_NONE for a reason that it does not know. */
enum cause cause_of_reason(const char *reason);
/* Only what holds for every binary and every option. remedy_for_stack gives all of it. */
const char *cause_remedy(enum cause cause);
bool cause_blames_binary(enum cause cause);

#include "daemon/pipeline/causes.h"

#include "base/prefix.h"
#include "bpf/stack_layout.h"

static const struct {
	const char *reason; /* The binary's name follows one that ends in a space. */
	const char *remedy;
} causes[CAUSE_COUNT] = {
	[CAUSE_NONE] = { "", "a later release stored that cause; upgrade cairn to see its remedy" },
	[CAUSE_NO_UNWIND_DATA] = { "no unwind data in ", "" },
	[CAUSE_NO_FRAME_POINTER] = { "no frame pointer in ", "leave out --unwind fp" },
	[CAUSE_JIT_FRAME] = { "no frame pointer in JIT code", "" },
	[CAUSE_WRONG_UNWIND_DATA] = { "wrong unwind data in ",
				      "the last frame's .cfi directives do not match its code, or its stack is corrupt; tell its authors" },
	[CAUSE_UNREADABLE] = { "cannot read ",
			       "it is broken, or it or its container was gone before it could be opened; keep both in place while recording" },
	[CAUSE_UNKNOWN_CODE] = { "code in no known mapping",
				 "the process was gone before its mappings could be read; start recording earlier" },
	[CAUSE_MAPPINGS_LOST] = { "mapping records were lost",
				  "cairn was stopped or starved; give it CPU time, with nice -n -10 for one" },
	[CAUSE_TOO_DEEP] = { "stack too deep",
			     "the limit is 4096 frames, or 2048 by frame pointers alone (with perf, the sysctl kernel.perf_event_max_stack); the innermost are kept" },
	[CAUSE_TOO_LARGE] = { "stack larger than 1 MiB", "frames beyond that need frame pointers" },
	[CAUSE_OTHER_STACK] = { "callers are outside the copied stack",
				"on a fiber's or a signal handler's own stack, the rest needs frame pointers" },
	[CAUSE_PERF_COPY] = { "callers are outside perf's copy of the stack",
			      "perf copies at most 64 KiB of one stack, up to the first page that is not in memory; use --capture bpf, as root, where cairn check says that BPF works" },
	[CAUSE_NO_CHAIN] = { "no callchain from the kernel",
			     "the thread had not returned to where it entered the kernel; leave out --unwind fp" },
	[CAUSE_PAGE_ABSENT] = { "stack page not in memory",
				"it was being copied after a fork, which needs no remedy, or was swapped out; if so, give the target more memory" },
	[CAUSE_RING_FULL] = { "no room for the stack bytes", "cairn fell behind" },
	[CAUSE_SWITCHING] = { "switching stacks in ",
			      "between two contexts, as in longjmp, a thread has no one caller; nothing needs doing" },
	[CAUSE_PROBED] = { "hidden by a uprobe", "remove the uprobe or uretprobe while recording" },
	[CAUSE_32_BIT] = { "32-bit process",
			   "of 32-bit Arm code, perf gives only the leaf; use --capture bpf" },
	[CAUSE_NO_ARM_DATA] = { "no unwind data in ",
				".ARM.exidx is not read, so it needs .debug_frame" },
	[CAUSE_THUMB] = { "Thumb code in ", "of 32-bit Arm, only ARM-mode code is unwound" },
	[CAUSE_KERNEL_STACK_CUT] = { "kernel stack cut",
				     "the limit is 127 frames, or the sysctl kernel.perf_event_max_stack if lower" },
	[CAUSE_REGISTERS_UNSAVED] = { "entering or leaving the kernel",
				      "a hardware event can strike before the user's registers are saved; nothing needs doing" },
	[CAUSE_MANY_MAPPINGS] = { "too many mappings",
				  "cairn follows up to 65,536 in a process, and reads such long lists one at a time, with rests between" },
	[CAUSE_RELOAD] = { "the daemon was reloading",
			   "mappings are not followed while one worker replaces another; nothing needs doing" },
	[CAUSE_PROFILE_FULL] = { "profile is full",
				 "there were more distinct stacks than it has room for" },
	[CAUSE_MEMORY_CEILING] = { "cairn reached its memory ceiling",
				   "it had no room for these frames, or for the tables or mappings that they need" },
	[CAUSE_WAKER_LOST] = { "the waker's stack was lost",
			       "cairn fell behind, or had no room for it; raise --min-wait, or give cairn CPU time" },
	[CAUSE_JAVA_GONE] = { "Java code was gone before it could be read",
			      "just after these samples, the JVM exited or may have freed classes or compiled code; if they are many, give cairn CPU time, with nice -n -10 for one" },
	[CAUSE_JAVA_UNCOUNTED] = { "Java's collector may have unloaded classes",
				   "with -XX:-UsePerfData, the JVM does not show which collections unload classes; start it with -XX:+PerfDisableSharedMem instead, which writes no file either" },
	[CAUSE_JAVA_HELD_BACK] = { "Java code came faster than cairn may read it",
				   "cairn limits how fast it reads JVMs, and these showed new code faster; take fewer samples" },
	[CAUSE_JAVA_NO_CALLER] = { "Java's stack is between two frames",
				   "a few samples strike while the JVM passes an exception on or moves a frame; nothing needs doing" },
	[CAUSE_JAVA_DEOPTIMIZING] = { "Java is deoptimizing a frame",
				      "the JVM was replacing a compiled frame by interpreted ones; nothing needs doing" },
	[CAUSE_JAVA_VIRTUAL_THREAD] = { "Java virtual thread's callers are in the heap",
					"when a virtual thread resumes, the JVM puts only its innermost frames back on the stack; nothing needs doing" },
	[CAUSE_LANGUAGE_UNREAD] = { " frames were not read",
				    "cairn recognizes an interpreter by its first samples, and names all later ones; nothing needs doing, unless none has its frames: then cairn lacks CAP_SYS_PTRACE" },
	[CAUSE_LANGUAGE_BROKEN] = { "'s state is inconsistent",
				    "a few samples strike while it makes, ends or replaces a frame, which needs no remedy; for a thread that sleeps while its interpreter exits, end the recording before that; if others are many, its memory is corrupt or swapped out" },
	[CAUSE_LANGUAGE_MISFIT] = { " frames do not fit the native stack",
				    "they are shown together, without the native frames between them; a few samples strike as a call begins or ends, which needs no remedy" },
	[CAUSE_LANGUAGE_SWITCHING] = { " is switching stacks",
				       "between two greenlets, the frames may be of either; nothing needs doing" },
	[CAUSE_LANGUAGE_UNLINKED] = { " has unlinked the callers",
				      "3.9 does so when it throws an exception into an await or a yield from, until that code next waits; from 3.10 on, such stacks are whole" },
	[CAUSE_LANGUAGE_TOO_DEEP] = { " stack too deep",
				      "the limit is 2048 of its frames, or 1024 to 2048 in Node; the innermost are kept" },
	[CAUSE_LANGUAGE_UNNAMED] = { " function could not be named",
				     "its name was not in memory at the sample, or cairn fell behind, and it was gone when cairn looked again" },
	[CAUSE_LANGUAGE_WASM_STACK] = { "'s callers are beyond a stack of WebAssembly's",
					"a function made by WebAssembly.promising runs on a stack of its own, which does not lead back; nothing can be done" },
};

static enum cause cause_of_missing_bytes(const struct sample_view *view, uint64_t last_sp)
{
	const struct sample *sample = view->sample;
	const struct stack_window *copied = &view->snapshot.stack;

	if (sample->flags & SAMPLE_CHAIN_MISSING)
		return CAUSE_NO_CHAIN;
	if ((sample->flags & SAMPLE_FROM_PERF) &&
	    (copied->size || !(sample->flags & SAMPLE_CHAIN_CUT)))
		return CAUSE_PERF_COPY;
	if (sample->flags & SAMPLE_BYTES_DROPPED)
		return CAUSE_RING_FULL;
	if (sample->flags & SAMPLE_CHAIN_CUT)
		return CAUSE_TOO_DEEP;
	if (sample->flags & SAMPLE_STACK_CUT)
		return CAUSE_TOO_LARGE;

	bool inside = last_sp - copied->address < copied->size;
	return inside && copied->holes ? CAUSE_PAGE_ABSENT : CAUSE_OTHER_STACK;
}

enum cause cause_of_stop(const struct unwound_stack *stack, const struct sample_view *view)
{
	static const enum cause by_stop[] = {
		[STOP_NO_UNWIND_DATA] = CAUSE_NO_UNWIND_DATA,
		[STOP_NO_FRAME_POINTER] = CAUSE_NO_FRAME_POINTER,
		[STOP_UNREADABLE] = CAUSE_UNREADABLE,
		[STOP_UNKNOWN_CODE] = CAUSE_UNKNOWN_CODE,
		[STOP_BAD_RETURN_ADDRESS] = CAUSE_WRONG_UNWIND_DATA,
		[STOP_BAD_RULE] = CAUSE_WRONG_UNWIND_DATA,
		[STOP_NOT_CAPTURED] = CAUSE_OTHER_STACK,
		[STOP_TOO_DEEP] = CAUSE_TOO_DEEP,
		[STOP_SWITCHING] = CAUSE_SWITCHING,
		[STOP_PROBED] = CAUSE_PROBED,
		[STOP_THUMB] = CAUSE_THUMB,
		[STOP_RUNTIME] = CAUSE_JAVA_NO_CALLER,
	};
	const struct sample *sample = view->sample;
	const struct unwind_frame *last = &stack->frames[stack->count - 1];
	enum cause cause = by_stop[stack->stop];
	bool needed_fp = cause == CAUSE_NO_UNWIND_DATA || cause == CAUSE_NO_FRAME_POINTER;

	/* Java's frames are all on the thread's stack, so a step that left it went astray. */
	if (stack->stop == STOP_NOT_CAPTURED && last->rule.method == METHOD_HOTSPOT &&
	    cause_of_missing_bytes(view, last->sp) == CAUSE_OTHER_STACK)
		return CAUSE_JAVA_NO_CALLER;
	if (stack->stop == STOP_NOT_CAPTURED ||
	    (needed_fp &&
	     (sample->flags & (SAMPLE_BYTES_DROPPED | SAMPLE_CHAIN_CUT | SAMPLE_CHAIN_MISSING))))
		return cause_of_missing_bytes(view, last->sp);
	/*
	 * perf's copy has no goroutine for a switch to lead to, and no red zone, where a row may
	 * say that a register was saved.
	 */
	if ((sample->flags & SAMPLE_FROM_PERF) &&
	    ((cause == CAUSE_SWITCHING && last->rule.kind == RULE_GO_SWITCH) ||
	     (stack->stop == STOP_BAD_RULE && last->rule.kind == RULE_ROW)))
		return CAUSE_PERF_COPY;
	/*
	 * Frame pointers can lead past the copy to entry code. Only the arguments on its stack,
	 * which were not copied, could show that this frame is the root.
	 */
	if ((sample->flags & SAMPLE_FROM_PERF) && needed_fp &&
	    (last->rule.flags & RULE_ENTRY_CODE) &&
	    last->sp - view->snapshot.stack.address >= view->snapshot.stack.size)
		return CAUSE_PERF_COPY;
	if (needed_fp && last->region && last->region->kind == REGION_GENERATED)
		return CAUSE_JIT_FRAME;
	if (cause == CAUSE_WRONG_UNWIND_DATA && last->rule.method == METHOD_FP)
		cause = CAUSE_NO_UNWIND_DATA;
	if (cause == CAUSE_NO_UNWIND_DATA && sample_own_abi(sample)->machine == EM_ARM)
		return CAUSE_NO_ARM_DATA;
	return cause;
}

enum cause cause_of_walk(enum walk_ending ending)
{
	switch (ending) {
	case WALK_LOST_CALLERS:
		return CAUSE_LANGUAGE_UNLINKED;
	case WALK_IS_TOO_DEEP:
		return CAUSE_LANGUAGE_TOO_DEEP;
	case WALK_HAD_NO_ROOM:
		return CAUSE_RING_FULL;
	default:
		return CAUSE_NONE;
	}
}

static bool names_binary(enum cause cause)
{
	const char *reason = causes[cause].reason;

	return reason[strlen(reason) - 1] == ' ';
}

bool cause_blames_binary(enum cause cause)
{
	return names_binary(cause) || cause == CAUSE_JIT_FRAME;
}

void cause_describe(enum cause cause, const char *subject, char out[CAUSE_TEXT_SIZE])
{
	snprintf(out, CAUSE_TEXT_SIZE, "%.32s%s%.255s", cause_names_runtime(cause) ? subject : "",
		 causes[cause].reason, names_binary(cause) ? basename(subject) : "");
}

static bool has_reason(const char *text, enum cause cause)
{
	const char *reason = causes[cause].reason;

	return cause_names_runtime(cause) ? strstr(text, reason) : after_prefix(text, reason);
}

enum cause cause_of_reason(const char *reason)
{
	enum cause found = CAUSE_NONE;

	/* The longest wins, since "no frame pointer in " also begins the reason for JIT code. */
	for (enum cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
		if (has_reason(reason, cause) &&
		    strlen(causes[cause].reason) > strlen(causes[found].reason))
			found = cause;
	return found;
}

const char *cause_remedy(enum cause cause)
{
	return causes[cause].remedy;
}

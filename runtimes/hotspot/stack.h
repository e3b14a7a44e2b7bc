/*
 * The frames of HotSpot's code in one stack. The unwinder hands each to jvm_stack_step, which
 * notes what it is and finds its caller. Afterwards, jvm_stack_name finds the methods.
 */
#pragma once

#include "runtimes/hotspot/jvm.h"
#include "unwinders/walk.h"

enum jvm_frame_kind {
	JVM_FRAME_UNKNOWN, /* What it was cannot be told any more. */
	JVM_FRAME_ENTRY, /* The stub through which C++ calls Java. */
	JVM_FRAME_STUB,
	JVM_FRAME_JAVA,
};

struct jvm_frame {
	enum jvm_frame_kind kind;
	bool is_estimate; /* Its line is, and so are the calls that are inlined into it. */
	struct site *site; /* NULL for an interpreted method. */
	struct java_call interpreted;
};

static inline size_t jvm_frame_call_count(const struct jvm_frame *frame)
{
	return frame->site ? frame->site->call_count : 1;
}

/* The innermost comes first. Once the stack is named, a call whose `method` is NULL has no name. */
static inline struct java_call *jvm_frame_calls(struct jvm_frame *frame)
{
	return frame->site ? frame->site->calls : &frame->interpreted;
}

enum jvm_fault {
	JVM_FAULT_NONE,
	JVM_FAULT_GONE, /* Code or a method was freed before it could be read. */
	JVM_FAULT_UNCOUNTED, /* Or may have been, in a JVM that does not count its classes. */
	JVM_FAULT_HELD_BACK, /* It was not read, because too much had been. */
	JVM_FAULT_NO_CALLER,
	JVM_FAULT_DEOPTIMIZING,
	JVM_FAULT_VIRTUAL_THREAD,
};

struct jvm_stack {
	struct jvm *jvm;
	uint64_t time_ns;
	enum jvm_fault fault;
	bool has_met_java;
	bool used_freed_blob;
	size_t inlined_count; /* Of calls, in all frames so far. */
	size_t recheck_count;
	struct code_blob *rechecks[JVM_MAX_PIECES];
	/* Numbered as the unwinder's. Only those with METHOD_HOTSPOT have one. */
	struct jvm_frame frames[UNWIND_MAX_FRAMES];
};

/* The JVM must have caught up with the time. */
void jvm_stack_begin(struct jvm_stack *stack, struct jvm *jvm, uint64_t time_ns);

/* As a runtime_code's `step`. */
bool jvm_stack_step(struct jvm_stack *stack, struct walk *walk, struct unwind_frame *frame,
		    enum unwind_stop *out);

/*
 * A walk trusts the blobs that it remembers, and they are looked at again only here, all at once.
 * Returns false if one has been freed; begin again then.
 */
bool jvm_stack_confirm(struct jvm_stack *stack);

void jvm_stack_name(struct jvm_stack *stack, const struct unwound_stack *unwound);
